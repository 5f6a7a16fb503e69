#pragma once

#include "setup/draft.hpp"

namespace drover::setup {

/// One pool, sized for this host, for the queues that the app uses. Throws InputError, or std::runtime_error
/// if the app does not boot.
Draft first_file(const std::string& directory, const std::string& php);

} // namespace drover::setup
