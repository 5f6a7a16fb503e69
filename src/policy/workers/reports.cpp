#include "policy/workers/reports.hpp"

#include <algorithm>
#include <utility>

#include "base/backoff.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/edit.hpp"
#include "policy/holds/outcomes.hpp"
#include "policy/scaling/depth.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::policy {
namespace {

constexpr std::size_t warning_limit = 10;
constexpr Seconds longest_gathering = 0.02;
/// A worker's socket holds the reports of about this many jobs.
constexpr int jobs_gathered = 100;

void add_to_average(Seconds& average, Seconds sample, double weight) {
    average = average == 0 ? sample : average + (sample - average) * weight;
}

bool is_between_jobs(const Worker& worker) {
    return worker.phase == Phase::popping || worker.phase == Phase::idle;
}

} // namespace

void worker_started(WorkerRef ref, int pid) {
    edit(ref.worker).pid = pid;
}

bool worker_ready(Ref<Host> host, WorkerRef ref, Bytes memory, Seconds now) {
    App& app = edit(ref.app);
    Pool& pool = edit(ref.pool);
    Worker& worker = edit(ref.worker);
    if (worker.phase != Phase::booting)
        return false;
    worker.enter(Phase::standby, now);
    worker.memory = memory;
    pool.worker_memory = memory;
    add_to_average(pool.boot_time, now - worker.born, 0.5);
    const bool is_up_to_date = worker.generation == app.current.id && worker.revision == pool.revision;
    if (is_up_to_date && pool.boot_failures > 0) {
        edit(host).note(Level::info, app, &pool, worker.pid, "boots again");
        pool.boot_failures = 0;
        pool.retry_at = long_ago;
        retry_refused(app);
    }
    return true;
}

bool worker_on_standby(WorkerRef ref, Reason limit, Seconds now) {
    Worker& worker = edit(ref.worker);
    if (!is_between_jobs(worker))
        return false;
    worker.enter(Phase::standby, now);
    worker.lane = -1;
    worker.recalled = false;
    worker.permit.reset();
    if (limit != Reason::none) {
        worker.at_limit = true;
        worker.outgoing = limit;
    }
    return true;
}

bool worker_idle(WorkerRef ref, Seconds now) {
    Pool& pool = edit(ref.pool);
    Worker& worker = edit(ref.worker);
    if (!is_between_jobs(worker))
        return false;
    // An order that is on its way will end its sleep at once.
    worker.enter(worker.recalled || worker.leaving() ? Phase::popping : Phase::idle, now);
    const Permit permit = std::exchange(worker.permit, std::nullopt).value_or(Permit{.expects_job = true});
    Lane* lane = pool.lane_of(worker);
    if (!lane)
        return true;
    lane->found_empty = now;
    if (lane->waiting <= 0 || lane->stalled() || !permit.expects_job)
        return true;
    ++lane->empty_pops;
    if (lane->stalled())
        return true;
    // The pop is newer than the last reading. The next reading tells whether jobs really are left.
    for (auto& [name, queue] : pool.queues) {
        if (queue.lane == worker.lane && !queue.paused && std::ranges::count(permit.skipped, name) == 0)
            set_waiting(pool, queue, 0);
    }
    return true;
}

bool worker_popping(WorkerRef ref, Seconds now) {
    if (!is_between_jobs(*ref.worker))
        return false;
    edit(ref.worker).enter(Phase::popping, now);
    return true;
}

void pops_fail(Ref<Pool> pool, bool failing) {
    edit(pool).fleet.pop_fails = failing;
}

Seconds estimate_wait(Ref<Pool> ref, const Job& job, Seconds unix_time_at_start) {
    Pool& pool = edit(ref);
    const auto queue = pool.queues.find(job.queue);
    const bool has_depth = queue != pool.queues.end() && pool.depth == Depth::known;
    if (!has_depth && job.due <= 0)
        return -1;
    const Seconds estimate = has_depth ? queue->second.backlog.take(job.started) : 0;
    return bounded_wait(estimate, job.due, unix_time_at_start);
}

bool job_started(WorkerRef ref, Job job) {
    Pool& pool = edit(ref.pool);
    Worker& worker = edit(ref.worker);
    if (!is_between_jobs(worker))
        return false;
    worker.enter(Phase::busy, job.started);
    ++worker.jobs;
    worker.grown_since.reset();
    pool.fleet.demand.granted = std::max(0, pool.fleet.demand.granted - 1);
    pool.fleet.pop_fails = false;
    maintenance_seen(pool, false);
    if (const auto found = pool.queues.find(job.queue); found != pool.queues.end() && !job.was_held) {
        QueueState& queue = found->second;
        set_waiting(pool, queue, std::max<std::int64_t>(0, queue.waiting - 1));
        if (queue.started_since_asked)
            ++*queue.started_since_asked;
    }
    if (Lane* lane = pool.lane_of(worker)) {
        lane->empty_pops = 0;
        lane->found_empty = long_ago;
    }
    job.is_warm = job.name == worker.job.name;
    worker.job = std::move(job);
    attempt_started(edit(ref.app), pool, worker);
    return true;
}

bool job_finished(WorkerRef ref, JobOutcome outcome, Bytes memory, Seconds now) {
    Pool& pool = edit(ref.pool);
    Worker& worker = edit(ref.worker);
    if (worker.phase != Phase::busy)
        return false;
    worker.enter(Phase::popping, now);
    worker.memory = memory;
    pool.worker_memory = memory;
    if (worker.jobs == 1)
        worker.first_memory = memory;
    if (Lane* lane = pool.lane_of(worker)) {
        const Seconds took = now - worker.job.started + pool.config.work.rest;
        add_to_average(lane->job_time, std::max(took, 1e-4), 0.2);
    }
    ++pool.outcomes[outcome];
    pool.crashes = 0;
    if (pool.boot_failures == 0)
        pool.retry_at = std::min(pool.retry_at, pool.failed_at + backoff(1));
    return true;
}

void job_timed_out(WorkerRef ref, bool timed_out) {
    edit(ref.worker).job.timed_out = timed_out;
}

void job_failed_on_timeout(WorkerRef ref) {
    ++edit(ref.pool).outcomes[JobOutcome::failed];
}

bool add_warning(WorkerRef ref, const std::string& text, Seconds now) {
    if (ref.worker->generation < ref.app->current.id)
        return true;
    auto& warnings = edit(ref.pool).warnings;
    std::erase_if(warnings, [&](const auto& entry) { return now - entry.second > warning_life; });
    const bool is_news = !warnings.contains(text);
    if (is_news && warnings.size() >= warning_limit)
        return false;
    warnings[text] = now;
    return is_news;
}

Seconds time_to_gather_reports(WorkerRef ref) {
    const Lane* lane = ref.pool->lane_of(*ref.worker);
    if (ref.app->holds.rules.asks_before_each_pop())
        return 0;
    if (!lane || lane->job_time >= longest_gathering / 4 || lane->waiting <= jobs_gathered)
        return 0;
    return std::min(longest_gathering, jobs_gathered * lane->job_time);
}

} // namespace drover::policy
