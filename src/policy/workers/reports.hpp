#pragma once

// What a worker reports, applied to the state. A worker runs the app's code, so a function that changes a
// worker's phase returns false for a report that is impossible in the present one.

#include "policy/ref.hpp"

namespace drover::policy {

void worker_started(WorkerRef ref, int pid);
bool worker_ready(Ref<Host> host, WorkerRef ref, Bytes memory, Seconds now);

/// It has stopped at the gate: on request, or because it has reached `limit`.
bool worker_on_standby(WorkerRef ref, Reason limit, Seconds now);

/// Its pop found nothing.
bool worker_idle(WorkerRef ref, Seconds now);

/// It has come to the next pop of its turn.
bool worker_popping(WorkerRef ref, Seconds now);
void pops_fail(Ref<Pool> pool, bool failing);

/// How long a job that starts now has waited. Below 0 if nothing tells that.
Seconds estimate_wait(Ref<Pool> ref, const Job& job, Seconds unix_time_at_start);

bool job_started(WorkerRef ref, Job job);
bool job_finished(WorkerRef ref, JobOutcome outcome, Bytes memory, Seconds now);

/// Whether Laravel's alarm has come through. It is then failing the job, and will end the worker.
void job_timed_out(WorkerRef ref, bool timed_out);
/// The worker ends without reporting this job as finished.
void job_failed_on_timeout(WorkerRef ref);

/// For how long status shows a warning that no job repeats, unless a deploy comes first.
constexpr Seconds warning_life = 3600;
/// Returns whether the warning is news. Status leaves out one from a worker that a deploy has replaced.
bool add_warning(WorkerRef ref, const std::string& text, Seconds now);

/// For how long the master may leave this worker's reports unread, after a job. With a backlog of very quick
/// jobs, to wake the master twice for each would slow the worker.
Seconds time_to_gather_reports(WorkerRef ref);

} // namespace drover::policy
