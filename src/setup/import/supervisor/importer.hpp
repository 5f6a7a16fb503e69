#pragma once

#include "setup/draft.hpp"

namespace drover::setup {

/// Workers become pools, and the rest programs. Throws InputError.
Draft import_supervisor(const std::vector<std::string>& files);

} // namespace drover::setup
