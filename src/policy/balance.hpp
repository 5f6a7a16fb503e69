#pragma once

// How many workers a pool needs, and which queue each serves.

#include "policy/census.hpp"
#include "policy/orders.hpp"

namespace drover::policy {

struct Need {
    int for_work = 0; ///< Running jobs, plus the waiting ones that a new worker would reach in time.
    int at_least = 0; ///< The pool's and its queues' minimums.
};

Need measure_need(const Pool& pool, const Census& census, Seconds now);

/// Admits the workers at the gate, recalls those that another queue needs more, and wakes one for each
/// waiting job. `host_slots` is what the host has free, and is counted down.
void assign_workers(const App& app, Pool& pool, Orders& orders, int& host_slots, Seconds now);

} // namespace drover::policy
