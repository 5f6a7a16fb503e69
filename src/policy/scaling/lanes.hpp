#pragma once

// Which queues a pool has: those that the file names, and those that its patterns have found.

#include "policy/state.hpp"

namespace drover::policy {

/// Rebuilds lanes from the configuration. One that keeps its name keeps its history and its workers.
void build_lanes(const App& app, Pool& pool);

/// The first of the pool's patterns that takes in this queue. Null if none does, or if any pool on the same
/// connection names it.
const config::Queue* pattern_for(const App& app, const Pool& pool, const std::string& queue);

/// Gives a queue with work a lane, if it has none and a pattern takes it in.
void queue_found(const App& app, Pool& pool, const std::string& queue, Seconds now);

/// A found queue that has been without work for a moment. It gives up its workers, and is then forgotten.
bool is_dormant(const Lane& lane, Seconds now);
void forget_empty_queues(Pool& pool, Seconds now);

/// Brings each lane's waiting jobs in line with its queues and with Laravel's switches.
void count_waiting(Pool& pool);

} // namespace drover::policy
