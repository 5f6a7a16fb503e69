#pragma once

#include <string>

#include "base/units.hpp"

namespace drover {

/// `output` is a line that a worker or a program has printed.
enum class Level { output, info, warning, error };

/// What an event is about, if it belongs on the timeline. Warnings and errors always do.
enum class Topic { none, deploy, kill, scale, command, alert, hold };

/// Where something has happened. All is empty for the master itself.
struct Origin {
    std::string app;
    std::string pool; ///< Or a program, which need not have an app.
    int pid = 0;

    /// APP, APP/POOL or PROGRAM.
    [[nodiscard]] std::string subject() const {
        return app + (app.empty() || pool.empty() ? "" : "/") + pool;
    }
};

/// One entry of the log.
struct Event {
    Level level = Level::info;
    Origin origin;
    std::string text;
    Topic topic = Topic::none;
    Seconds at = 0; ///< In Unix seconds. Set as it is logged.
};

} // namespace drover
