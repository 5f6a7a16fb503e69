#pragma once

// How many workers each pool gets: what its queues need, within its own limits, the host's, the fleet's and
// the machine's memory.

#include <functional>

#include "policy/scaling/worker_groups.hpp"
#include "policy/workers/orders.hpp"

namespace drover::policy {

/// What the machine can bear.
struct Capacity {
    int cores = 1;
    std::function<Bytes()> free_memory; ///< Asked only when a pool wants to grow.
};

/// One pool during one plan.
struct PoolPlan {
    App& app;
    Pool& pool;
    Orders orders;
    WorkerGroups groups;
};

/// Whether the pool should have any worker.
bool is_serving(const Host& host, const Pool& pool);

/// Whether a pool that is to have no worker needs one to boot all the same, to tell where its queues are.
/// That worker leaves as soon as it has, and takes no job.
bool needs_boot_to_find_queues(const Host& host, const Pool& pool);

/// Sets each pool's `size`.
void set_pool_sizes(Host& host, std::vector<PoolPlan>& plans, const Capacity& capacity, Seconds now);

/// A change of a pool's size, for the timeline.
struct SizeChange {
    Event event;
    std::optional<Seconds>
        replaces; ///< The time of an event that this one continues, and takes the place of.
};

/// Nothing if the size is what it was at the last call.
std::optional<SizeChange> take_size_change(const Host& host, PoolRef ref, Seconds unix_time);

} // namespace drover::policy
