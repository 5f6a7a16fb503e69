#pragma once

// What workers and brokers report, applied to the state. A worker's report returns false if it is impossible
// in that worker's phase: its channel is untrusted.

#include <set>

#include "policy/state.hpp"

namespace drover::policy {

bool worker_ready(Host& host, Post post, Bytes memory, Seconds now);

/// It has stopped at the gate: on request, or because it reached the limit `spent`.
bool worker_waiting(Post post, Reason spent, Seconds now);

/// Its pop found nothing.
bool worker_idle(Post post, Seconds now);

/// It has come to the next pop of its turn.
bool worker_popping(Post post, Seconds now);

/// For how long status shows a warning that no job repeats, unless a deploy comes first.
constexpr Seconds warning_life = 3600;
/// Returns whether that is news.
bool job_warning(Pool& pool, const std::string& text, Seconds now);

bool job_started(Post post, Job job);
bool job_finished(Post post, const std::string& outcome, Bytes memory, Seconds now);

/// Its channel is gone, so it will leave at the gate. Until it exits it may hold a job, and so holds a slot.
void worker_detached(Post post, Seconds now);

/// How a worker's end is counted. `own` is what the worker itself gave as the reason, if anything.
Reason exit_reason(const Worker& worker, Reason own, bool clean_status);

/// The worker and its job's processes have ended. `post` is invalid afterwards.
void worker_gone(Host& host, Post post, Reason reason, const std::string& detail, Seconds now);

/// Laravel's own switches, as a worker finds them.
void maintenance_seen(Pool& pool, bool is_down);
/// Returns whether that is news.
bool pauses_seen(Pool& pool, const std::set<std::string>& paused);

/// A reading has been requested. The next `depth_read` then leaves out the jobs that started meanwhile, which
/// would count as both waiting and running.
void depth_asked(Pool& pool, const std::string& queue);
void depth_read(Pool& pool, const std::string& queue, std::int64_t waiting);
void depth_lost(Pool& pool);

/// The wait before the next start after this many failures in a row.
Seconds backoff(int failures);

} // namespace drover::policy
