#pragma once

// Deploys. A candidate generation boots one worker for each pool; only when all are ready does it become
// current.

#include "policy/state.hpp"

namespace drover::policy {

/// Asks for a generation from `directory`, and returns its id. Requests made during one proof share the next.
int request_deploy(App& app, const std::string& directory, const std::string& cause);

/// Whether a worker's view of the `queue:restart` stamp is a request that has not been acted on.
bool is_new_stamp(App& app, const std::string& stamp);

/// Promotes a candidate that has proved itself, and takes up the next request.
void advance_rollout(Host& host, App& app);

void refuse_candidate(Host& host, App& app, const std::string& error, Seconds now);

/// After a refusal in place, a boot that succeeds runs the new code, so the old workers have to follow.
void retry_refused(App& app);

/// Workers from before `generation`: those that could still start a job, or all of them.
int old_workers(const App& app, int generation, bool include_finishing);

/// Whether this worker is sure to start no further job.
bool takes_no_more_jobs(const Worker& worker);

} // namespace drover::policy
