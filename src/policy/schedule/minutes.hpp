#pragma once

// Which minutes the scheduler runs, through restarts, outages and steps of the clock.

#include <cstdint>
#include <optional>

#include "base/units.hpp"

namespace drover::policy {

/// Whole minutes of Unix time.
using Minute = std::int64_t;

Minute minute_at(Seconds unix_time);
Seconds start_of(Minute minute);

/// A gap of up to this many minutes is made up, and a step back of as many is waited out.
constexpr Minute longest_gap = 5;

/// The minutes that one run stands for. A task that is due in several of them runs once.
struct DueMinutes {
    Minute first = 0;
    Minute last = 0;
    Minute previous = 0; ///< The last one that was run before. Any between it and `first` are missed.
    /// The clock has stepped back to a minute that has been run, so tasks at a fixed time are left out.
    bool is_repeat = false;

    bool operator==(const DueMinutes&) const = default;
};

struct MinuteRecord {
    Minute last = 0; ///< The latest that has been started. 0 while the scheduler is off.
    Minute unbroken_since = 0;
    Minute stopping_until = 0; ///< The latest in which a master was waiting to stop.
    Minute not_before = 0;     ///< An earlier one may have been run without a record, before a power loss.
    /// Those that had been run when the clock stepped back.
    Minute repeated_from = 0;
    Minute repeated_to = 0;

    /// Else `last` is only the minute in which the scheduler was switched on.
    [[nodiscard]] bool has_run() const { return unbroken_since != 0; }
};

/// Nothing if the present minute has been run.
std::optional<DueMinutes> due_minutes(const MinuteRecord& record, Minute now);

void minutes_started(MinuteRecord& record, const DueMinutes& minutes);

/// Their run has ended before it could start a task, so they are due again, unless a later one has begun.
void minutes_not_run(MinuteRecord& record, const DueMinutes& minutes);

} // namespace drover::policy
