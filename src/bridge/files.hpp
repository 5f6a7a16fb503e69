#pragma once

#include "base/embedded_file.hpp"

namespace drover::bridge {

/// The PHP files, which the build embeds. Each is named by its path below php/.
const std::vector<EmbeddedFile>& files();

} // namespace drover::bridge
