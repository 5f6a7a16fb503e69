#pragma once

// What this host has, and what else runs on it.

#include <filesystem>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace drover::setup {

/// The host's memory, or the limit of the cgroup around this process if that is less.
Bytes total_memory();

/// An artisan process that Drover did not start.
struct ForeignCommand {
    int pid = 0;
    std::string command; ///< The artisan command, without its options.
    std::string parent;  ///< The name of the parent's program.
};

/// Whether `release` is `current`, or lies beside it in a folder of releases. Both have no symlinks.
bool is_release_of(const std::filesystem::path& release, const std::filesystem::path& current);

/// Those that run the app in `directory`, or another of its releases.
std::vector<ForeignCommand> foreign_commands(const std::string& directory);

} // namespace drover::setup
