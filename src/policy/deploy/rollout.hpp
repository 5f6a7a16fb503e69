#pragma once

// Whether a deploy is accepted or refused. A candidate generation boots one worker for each pool, and becomes
// current only when all of them are ready.

#include <functional>

#include "policy/ref.hpp"

namespace drover::policy {

/// Gives a directory with its symlinks resolved.
using Resolver = std::function<std::string(const std::string&)>;

/// Asks for a generation from `directory`, and returns its id. All requests that are made while one candidate
/// is on trial share the next.
int request_deploy(Ref<App> ref, const std::string& directory, DeployCause cause);

/// Accepts a candidate whose workers have all booted, and takes up the next request.
void advance_rollout(Host& host, App& app, Seconds now);

/// One of its workers has failed to boot. The current generation carries on.
void refuse_candidate(Host& host, App& app, const std::string& error, Seconds now);

/// These two stand for a worker's boot, in an app that only its scheduler can prove.
void listing_ended(Ref<Host> host, Ref<App> app, int generation, const Result& result, Seconds now);
void scheduler_booted(Ref<App> app, Seconds started);

/// A deploy that overwrote the running directory was refused. From then on, a boot that succeeds runs the new
/// code, so the old workers have to follow.
void retry_refused(App& app);

/// Workers from before `generation`: those that could still start a job, or all of them.
int old_workers(const App& app, int generation, bool include_finishing);

/// Whether this worker is sure to start no further job.
bool takes_no_more_jobs(const Worker& worker);

} // namespace drover::policy
