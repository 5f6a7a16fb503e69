#pragma once

// What Supervisor would run, given its files.

#include "setup/draft.hpp"
#include "setup/import/supervisor_values.hpp"

namespace drover::setup {

/// Processes that differ in nothing but a plain process number. Any text may hold marks.
struct Supervised {
    std::string name;
    std::string section; ///< Its name there, for notes.
    std::string command;
    std::vector<std::string> words;
    std::string directory;
    std::string user;
    Variables env;
    std::string count = "1";
    std::string first = "0";
    std::pair<long, long> priority{999, 999}; ///< Its group's, then its own.
    /// Those of umask, autostart, autorestart, exitcodes, stopsignal, stopwaitsecs and stopasgroup that are
    /// set. Booleans are `true` or `false`.
    Variables options;

    [[nodiscard]] std::string option(const std::string& key, const std::string& otherwise = "") const {
        return options.contains(key) ? options.at(key) : otherwise;
    }
};

/// Notes what it leaves out. Throws InputError for what Supervisor refuses too.
std::vector<Supervised> read_supervisor_files(const std::vector<std::string>& files, Draft& draft);

} // namespace drover::setup
