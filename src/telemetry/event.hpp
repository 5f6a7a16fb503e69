#pragma once

#include <string>

namespace drover::telemetry {

enum class Level { output, info, warning, error };

/// Something that happened, and where. `output` is a line that a worker printed.
struct Event {
    Level level = Level::info;
    std::string app;
    std::string pool;
    int pid = 0;
    std::string text;
};

} // namespace drover::telemetry
