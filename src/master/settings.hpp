#pragma once

#include "config/load.hpp"

namespace drover::master {

/// What is fixed for a master's life.
struct Settings {
    std::string file; ///< Empty: one default pool, for the app in `directory`.
    std::string directory;
    std::string socket;
    std::string state_directory; ///< Empty: pauses are not kept.
    std::pair<std::string, std::string>
        places_in_file; ///< The socket and that directory, as the file gave them.
    std::string binary;
    std::vector<std::string> arguments;
    Seconds started = 0;
    bool quiet = false; ///< Log only warnings, and to standard error.
    config::Trust trust = config::Trust::anyone;

    [[nodiscard]] config::Loaded load() const {
        return file.empty() ? config::load_default(directory) : config::load_file(file, trust);
    }
};

} // namespace drover::master
