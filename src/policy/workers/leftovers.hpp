#pragma once

// When the processes that finished jobs have left running get HUP.

#include <cmath>
#include <optional>

#include "base/units.hpp"

namespace drover::policy {

/// One look at what a worker has left behind.
struct LeftoverSample {
    int processes = 0;
    bool has_new_process = false;
    Seconds cpu_time = 0; ///< Of all of them.
};

struct LeftoverWatch {
    Seconds timeout = 0;
    Seconds next_look = 0;
    std::optional<Seconds> cpu_time; ///< At the last look.
};

enum class LeftoverVerdict { all_gone, look_again, hang_up };

/// A forgotten browser and a task that was meant to go on look alike, so only those that have been idle for
/// the whole timeout are hung up on.
inline LeftoverVerdict review_leftovers(LeftoverWatch& watch, const LeftoverSample& sample, Seconds now) {
    constexpr double idle_share_of_core = 0.02; // an idle browser's timers use a little
    const auto before = watch.cpu_time;
    watch.cpu_time = sample.cpu_time;
    watch.next_look = now + watch.timeout;
    if (sample.processes == 0)
        return LeftoverVerdict::all_gone;
    if (!before || sample.has_new_process)
        return LeftoverVerdict::look_again;
    const bool is_idle = std::abs(sample.cpu_time - *before) <= idle_share_of_core * watch.timeout;
    return is_idle ? LeftoverVerdict::hang_up : LeftoverVerdict::look_again;
}

} // namespace drover::policy
