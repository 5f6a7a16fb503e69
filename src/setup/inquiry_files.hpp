#pragma once

#include "base/embedded_file.hpp"

namespace drover::setup {

/// The PHP that answers an inquiry, which the build embeds.
const std::vector<EmbeddedFile>& inquiry_files();

} // namespace drover::setup
