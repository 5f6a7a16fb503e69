#pragma once

// The artisan commands that the configured programs run.

#include <filesystem>

#include "config/model.hpp"
#include "setup/import/worker_command.hpp"

namespace drover::setup {

struct ProgramCall {
    std::string program;
    std::string command; ///< The artisan command.
    /// For a worker that stays up, a pool that would serve the same queues. Otherwise it has no workers.
    config::Pool as_pool{.max_workers = 0};
    bool certain = true; ///< False if its command line does not show which app or queues it uses.
};

/// Finds artisan inside a longer shell command, and reads the words from there to the shell's next operator.
std::optional<ArtisanCall> find_call_in_script(const std::vector<std::string>& words,
                                               std::filesystem::path directory);

/// The calls that run, or may run, the app in `directory`. It looks at every program with `autostart`, at the
/// top level or in any app.
std::vector<ProgramCall> program_calls(const config::Config& config, const std::string& directory);

} // namespace drover::setup
