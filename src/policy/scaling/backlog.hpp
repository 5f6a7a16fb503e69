#pragma once

#include <optional>
#include <vector>

#include "base/units.hpp"

namespace drover::policy {

/// When a queue's waiting jobs arrived, judged from the rises of its depth.
struct Backlog {
    struct Arrival {
        Seconds at = 0;
        std::int64_t jobs = 0;
    };

    std::vector<Arrival> arrivals; ///< Oldest first.
    /// Jobs that a reading has missed before any worker reported them. Another host may have taken them.
    Arrival missed;
    Seconds missed_at = long_ago;

    void read(std::int64_t waiting, Seconds now);
    /// A job has started: how long it has waited.
    Seconds take(Seconds now);
    [[nodiscard]] Seconds oldest_wait(Seconds now) const {
        return arrivals.empty() ? 0 : now - arrivals[0].at;
    }
};

} // namespace drover::policy
