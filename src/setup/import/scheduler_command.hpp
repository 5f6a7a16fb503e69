#pragma once

// Recognises Laravel's scheduler in a command line.

#include "setup/import/worker_command.hpp"

namespace drover::setup {

/// Finds `schedule:work`, or `schedule:run` alone or in a shell's endless loop. Nothing if the command does
/// more than that, `cd` and `sleep`.
std::optional<ArtisanCall> find_scheduler_call(const std::vector<std::string>& words,
                                               const std::string& directory);

} // namespace drover::setup
