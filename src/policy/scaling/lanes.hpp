#pragma once

// Which queues a pool has: those that the file names, and those that its patterns have found.

#include "policy/ref.hpp"

namespace drover::policy {

/// Rebuilds lanes from the configuration. One that keeps its name keeps its history and its workers.
void build_lanes(const App& app, Pool& pool);

/// The first of the pool's patterns that takes in this queue. Null if none does, or if any pool on the same
/// connection names it.
const config::Queue* pattern_for(const App& app, const Pool& pool, const std::string& queue);

/// Gives a queue with work a lane, if it has none and a pattern takes it in.
void queue_found(PoolRef ref, const std::string& queue, Seconds now);

/// A found queue that has been without work for a moment. It gives up its workers, and is then forgotten.
bool is_dormant(const Lane& lane, Seconds now);
void forget_empty_queues(Pool& pool, Seconds now);

/// Sets a queue's waiting jobs, and keeps its lane's sum in step.
void set_waiting(Pool& pool, QueueState& queue, std::int64_t waiting);
/// Adds up each lane's waiting jobs anew, less those that may not start now.
void count_waiting(Pool& pool);

} // namespace drover::policy
