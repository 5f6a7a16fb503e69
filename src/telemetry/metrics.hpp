#pragma once

#include "master/parts.hpp"

namespace drover::master {

/// In Prometheus's text format.
std::string metrics_text(const Parts& from);

} // namespace drover::master
