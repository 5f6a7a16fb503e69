#pragma once

// How many workers a pool needs, and which queue each serves.

#include "policy/scaling/worker_groups.hpp"
#include "policy/workers/orders.hpp"

namespace drover::policy {

/// How many workers a pool could use, before the host's limit is applied.
struct Need {
    int for_work = 0; ///< Running jobs, plus the waiting ones that a new worker would reach in time.
    int at_least = 0; ///< The pool's and its queues' minimums.
    int more = 0;     ///< The workers that it would add for waiting jobs, if no other host served them.
};

Need measure_need(const Pool& pool, const WorkerGroups& groups, Seconds now);

/// Sets what each queue with a fleet_max_workers asks of the fleet, given `slots` for the whole pool.
void want_queue_leases(Pool& pool, const WorkerGroups& groups, int slots, Seconds now);

/// The same for a pool with one, which would like `size` workers. Returns how many it should have.
int lease_slots(Pool& pool, const WorkerGroups& groups, int size, Seconds now);

/// Admits the workers at the gate, recalls those that another queue needs more, and wakes one for each
/// waiting job. `host_slots` is what the host has free, and is counted down.
void assign_workers(const App& app, Pool& pool, Orders& orders, int& host_slots, Seconds now);

/// The broker hints at a new job, ahead of a reading. That is enough to wake one worker, but not to start
/// one.
std::vector<Order> wake_for_announced_job(PoolRef ref, const std::string& queue, Seconds now);

} // namespace drover::policy
