#include "policy/holds/outcomes.hpp"

#include <algorithm>

#include "policy/deploy/watch.hpp"
#include "policy/edit.hpp"
#include "policy/holds/breaker.hpp"
#include "policy/holds/limits.hpp"

namespace drover::policy {
namespace {

constexpr std::size_t postponed_job_limit = 1000;

/// Retries of a few bad jobs gather at the end of a queue, where they would look like an outage. So a later
/// attempt counts only if the job is known to have released itself before, and not to have failed.
bool repeats_failure(Holds& holds, const Job& job, const AttemptEnd& end) {
    auto& postponed = holds.postponed_jobs;
    const bool has_clean_past = postponed.erase(job.id) > 0 || job.attempt <= 1;
    if (has_clean_past && end.ending == Ending::postponed) {
        if (postponed.size() >= postponed_job_limit)
            postponed.erase(
                std::ranges::min_element(postponed, {}, [](const auto& entry) { return entry.second; }));
        postponed[job.id] = end.at;
    }
    return end.ending == Ending::failed && !has_clean_past;
}

} // namespace

Ending ending_of(const Worker& worker, JobOutcome outcome, bool has_error, bool has_run) {
    if (!has_run)
        return Ending::not_run;
    // An operator's order says nothing about the job's class or its release.
    if (worker.killed == Reason::stop_now || worker.killed == Reason::stop_timeout ||
        worker.killed == Reason::cancelled)
        return Ending::postponed;
    switch (outcome) {
    case JobOutcome::done:
        return Ending::passed;
    case JobOutcome::released:
        return has_error ? Ending::failed : Ending::postponed;
    case JobOutcome::failed:
    case JobOutcome::died:
        break;
    }
    return Ending::failed;
}

void attempt_started(App& app, Pool& pool, Worker& worker) {
    worker.permit.reset();
    count_start(app, pool, worker);
    breaker_job_started(app, worker.job);
}

bool attempt_ended(Ref<Host> host, WorkerRef ref, AttemptEnd end) {
    App& app = edit(ref.app);
    const Worker& worker = *ref.worker;
    end.is_repeated_failure = repeats_failure(app.holds, worker.job, end);
    count_end(app, edit(ref.pool), worker, end.at);
    if (worker.hold_support != HoldSupport::queues)
        breaker_job_ended(edit(host), app, worker.job, end);
    record_attempt(edit(host), app, worker, end);
    return end.ending == Ending::failed && app.holds.rules.asks_after_failure;
}

} // namespace drover::policy
