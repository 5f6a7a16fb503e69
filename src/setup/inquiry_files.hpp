#pragma once

#include "bridge/files.hpp"

namespace drover::setup {

/// The PHP that answers an inquiry, which the build embeds.
const std::vector<bridge::File>& inquiry_files();

} // namespace drover::setup
