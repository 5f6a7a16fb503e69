#pragma once

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

/// `true`, `false`, or a map.
void read_fleet(const Field& field, Fleet& into);

} // namespace drover::config
