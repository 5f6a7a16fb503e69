#pragma once

// Sums over queues. A queue that several pools serve counts once, and one whose depth is not known is not
// zero.

#include "policy/state.hpp"

namespace drover::policy {

struct QueueTotals {
    std::int64_t ready = 0; ///< In the queues whose depth is known.
    bool is_capped = false; ///< One of them holds more than was counted.
    std::optional<std::int64_t> delayed = 0;
    int known_queues = 0;
    int unknown_queues = 0;

    void add(const Pool& pool, const QueueState& queue);
};

/// Of the pools that serve this queue of `pool`, the one whose reading counts: the first that has one.
const Pool& counting_pool(const App& app, const Pool& pool, const std::string& queue);

QueueTotals queue_totals(const App& app);

} // namespace drover::policy
