#pragma once

// What the file's programs ask of an app's artisan.

#include "config/model.hpp"

namespace drover::setup {

struct ProgramCall {
    std::string program;
    std::string command; ///< artisan's.
    /// For a worker that stays up, a pool that would serve the same queues. Otherwise it has no workers.
    config::Pool as_pool{.max_workers = 0};
    bool certain = true; ///< Not so if its command hides the app or the queues.
};

/// Those of the programs that start by themselves, at the top level or in any app, which run the app in
/// `directory`, or may.
std::vector<ProgramCall> program_calls(const config::Config& config, const std::string& directory);

} // namespace drover::setup
