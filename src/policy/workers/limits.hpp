#pragma once

#include "policy/workers/orders.hpp"

namespace drover::policy {

/// This worker's max_jobs, or 0. A little under the pool's, so that workers do not all expire together.
int job_limit(const Pool& pool, const Worker& worker);

/// Marks workers that are due for replacement, and dismisses those that have no place left.
void review_workers(const Host& host, const App& app, Pool& pool, Orders& orders, Seconds now);

/// Ends what has run out of time: a boot, a pop, a job, an exit.
void enforce_deadlines(const Host& host, const App& app, Pool& pool, Orders& orders, Seconds now);

/// Kills a worker whose job, with its subprocesses, holds `used` and so more than kill_memory.
std::vector<Order> enforce_memory(WorkerRef ref, Bytes used, Seconds now);

/// The two steps of `drover jobs cancel`. The first keeps the worker from starting another job. The second
/// kills it, and is for a worker that has still not reported its job's end once the first has been carried
/// out.
std::vector<Order> recall_for_cancel(WorkerRef ref, Seconds now);
std::vector<Order> kill_for_cancel(WorkerRef ref, const std::string& why, Seconds now);

} // namespace drover::policy
