#pragma once

// Workers that have ended, or have lost their channel to the master.

#include "policy/ref.hpp"

namespace drover::policy {

/// A crash after this long without one is counted as the first again.
constexpr Seconds crashes_are_forgotten = 60;

/// How a worker's end is counted. `own` is what the worker itself gave as the reason, if anything.
Reason exit_reason(const Worker& worker, Reason own, bool clean_status);

/// Whether it ended between jobs and without a fault. What else it has started is then not killed with it.
bool left_in_good_order(const Worker& worker, bool clean_status);

/// The worker and its job's processes have ended. `ref` is invalid afterwards.
void worker_gone(Ref<Host> state, WorkerRef ref, Reason reason, const std::string& detail, Seconds now);

/// Its channel is gone, so it will leave at the gate. Until it exits it may hold a job, and so holds a slot.
void worker_detached(WorkerRef ref, Seconds now);

/// Enters a worker that an earlier master left running. Its pool need not be configured any more.
WorkerRef adopt_survivor(Ref<Host> state, const PoolId& pool_id, Seconds now);

/// Counts a survivor against the lane that serves its job's queue.
void place_survivor(WorkerRef ref, Seconds now);

/// What a worker's record file shows, where its channel cannot tell.
enum class RecordShows {
    no_job,   ///< It runs no job, and will start none.
    next_job, ///< It has gone on to a job that the master has not heard of.
    not_kept, ///< It cannot write the file.
};
void record_read(const Host& host, WorkerRef ref, RecordShows shows, Seconds now);

} // namespace drover::policy
