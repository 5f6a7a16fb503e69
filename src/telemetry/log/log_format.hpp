#pragma once

#include "base/event.hpp"

namespace drover::telemetry {

struct LogStyle {
    bool json = false;
    bool journal = false; ///< For journald: lines start with a priority, and text lines omit time and level.
};

const char* name_of(Level level);

/// One or more whole lines.
std::string format_event(const Event& event, LogStyle style);

/// As in 2026-01-31T09:30:00.000Z.
std::string format_time(Seconds unix_time);

} // namespace drover::telemetry
