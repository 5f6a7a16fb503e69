#pragma once

// What an operator is shown of a busy worker's job.

#include "base/json.hpp"
#include "bridge/runtime_directory.hpp"
#include "workers/worker_process.hpp"

namespace drover::workers {

/// Its memory, CPU time and subprocesses, and what it is waiting on.
Json usage_of_job(const WorkerProcess& worker, const bridge::RuntimeDirectory& runtime);

/// What names its reservation, also after the job has ended that itself. Empty if its driver has no such
/// thing.
std::string ticket_of_job(const WorkerProcess& worker);

/// Empty if it is too large, or the worker has not kept it.
std::string body_of_job(const WorkerProcess& worker, const bridge::RuntimeDirectory& runtime);

} // namespace drover::workers
