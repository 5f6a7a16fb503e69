#pragma once

#include <string>

#include "base/units.hpp"

namespace drover::telemetry {

enum class Level { output, info, warning, error };

/// What an event is about, if it belongs on the timeline. Warnings and errors always do.
enum class Topic { none, deploy, kill, scale, command, alert };

/// Something that happened, and where. `output` is a line that a worker or a program printed.
struct Event {
    Level level = Level::info;
    std::string app;
    std::string pool; ///< Or a program, which need not have an app.
    int pid = 0;
    std::string text;
    Topic topic = Topic::none;
    Seconds at = 0; ///< In Unix seconds. Set as it is logged.

    /// APP, APP/POOL or PROGRAM; empty for the master itself.
    [[nodiscard]] std::string subject() const {
        return app + (app.empty() || pool.empty() ? "" : "/") + pool;
    }
};

} // namespace drover::telemetry
