#pragma once
// Which held jobs may start now. Only those count as demand, and only those get a permit.

#include "policy/ref.hpp"

namespace drover::policy {

/// Shares out what pauses, limits, breakers and a watch allow among the app's queues and groups, and brings
/// each lane's waiting jobs up to date.
void share_allowances(App& app, Seconds now);

/// Applies news of one group. `reports` are those of a reading of depth; if they are `complete`, any other
/// group is gone.
void apply_held_report(Pool& pool, QueueState& queue, const HeldReport& report);
void apply_held_reports(Pool& pool, QueueState& queue, const std::vector<HeldReport>& reports, bool complete);

/// The jobs of this target that have been set aside. A queue that two pools serve counts once.
std::int64_t jobs_set_aside(const App& app, const HoldTarget& target);

/// How many of the app's workers `is_meant` is true of.
template <class Predicate>
int count_workers(const App& app, Predicate is_meant) {
    int count = 0;
    for (const auto& pool : app.pools) {
        for (const auto& worker : pool.second.workers)
            count += is_meant(worker.second) ? 1 : 0;
    }
    return count;
}

} // namespace drover::policy
