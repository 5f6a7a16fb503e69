#pragma once

// What Supervisor would run, given its files.

#include <compare>

#include "setup/draft.hpp"
#include "setup/import/supervisor/values.hpp"

namespace drover::setup {

/// Supervisor starts processes in this order: by their group's priority, and then by their own.
struct SupervisorPriority {
    static constexpr long unset = 999;

    long group = unset;
    long own = unset;

    auto operator<=>(const SupervisorPriority&) const = default;
};

/// The processes of one program that differ only in an unpadded process number. Any text may hold the marks
/// of supervisor_values.hpp.
struct SupervisorProgram {
    std::string name;
    std::string section; ///< The NAME of its [program:NAME], for notes.
    std::string command;
    std::vector<std::string> words;
    std::string directory;
    std::string user;
    Variables env;
    std::string count = "1";
    std::string first = "0";
    SupervisorPriority priority;
    /// Those of umask, autostart, autorestart, exitcodes, stopsignal, stopwaitsecs and stopasgroup that are
    /// set. Booleans are `true` or `false`.
    Variables options;

    [[nodiscard]] std::string option(const std::string& key, const std::string& otherwise = "") const {
        return options.contains(key) ? options.at(key) : otherwise;
    }
};

/// Notes what it leaves out. Throws InputError for what Supervisor refuses too.
std::vector<SupervisorProgram> read_supervisor_files(const std::vector<std::string>& files, Draft& draft);

} // namespace drover::setup
