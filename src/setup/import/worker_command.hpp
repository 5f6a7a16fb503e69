#pragma once

// Recognises artisan, and a queue worker, in a command line.

#include <optional>
#include <string>
#include <vector>

#include "setup/import/supervisor/values.hpp"

namespace drover::setup {

/// A command that comes down to artisan, with its wrappers taken off.
struct ArtisanCall {
    std::vector<std::string> php; ///< Empty if artisan is executed itself.
    std::string app_directory;    ///< Empty if the command does not tell.
    std::string directory;        ///< Its working directory. Empty if the command does not tell.
    Variables env;
    long nice = 0;
    bool login_shell = false;
    bool redirected = false;
    bool is_in_loop = false; ///< Only find_scheduler_call() looks into one.

    std::string command;
    std::vector<std::string> arguments;
    Variables options; ///< Those of queue:work that a pool has a key for, without `--`.
    std::vector<std::string> other_options;

    [[nodiscard]] bool is_worker() const { return command == "queue:work" || command == "queue:listen"; }
};

/// Looks behind `sh -c`, `cd DIR &&`, `exec`, `env`, `nice` and PHP's options, from `directory`. Nothing if
/// the command does more than that.
std::optional<ArtisanCall> find_artisan_call(std::vector<std::string> words, const std::string& directory);

/// Whether a worker is mentioned at all, behind whatever wrapper.
bool runs_worker(const std::vector<std::string>& words);

} // namespace drover::setup
