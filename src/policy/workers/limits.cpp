#include "policy/workers/limits.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "policy/deploy/watch.hpp"
#include "policy/edit.hpp"
#include "policy/scaling/pool_size.hpp"

namespace drover::policy {
namespace {

constexpr Seconds term_grace = 1;
constexpr Seconds exit_timeout = 30;
/// For the failed() of a job that has timed out. The stock worker sets it no limit, so this is only for a
/// hang.
constexpr Seconds failing_timeout = 900;
/// For a pop while the broker does not answer the master either.
constexpr Seconds longest_outage_in_pop = 300;

/// From 0.85 to 1. Steps of the golden ratio spread any run of consecutive ids evenly.
double spread(const Worker& worker) {
    return 1 - 0.15 * std::fmod(static_cast<double>(worker.id) * 0.6180339887, 1.0);
}

/// How many jobs before a limit the replacement should start to boot, to be ready in time.
double jobs_during_boot(const Pool& pool, const Worker& worker) {
    const Lane* lane = pool.lane_of(worker);
    if (!lane || lane->job_time == 0)
        return 0;
    return std::min(worker.jobs / 3.0, std::ceil(2 * pool.boot_time / lane->job_time));
}

bool nears_memory_limit(const Pool& pool, const Worker& worker) {
    if (pool.config.memory == 0 || worker.jobs < 3)
        return false;
    const double leak_per_job = static_cast<double>(worker.memory - worker.first_memory) / (worker.jobs - 1);
    return leak_per_job > 0 && leak_per_job * jobs_during_boot(pool, worker) >=
                                   static_cast<double>(pool.config.memory - worker.memory);
}

Reason due_for_replacement(const App& app, const Pool& pool, const Worker& worker, Seconds now) {
    if (worker.generation < app.current.id)
        return Reason::deploy;
    if (worker.revision != pool.revision)
        return Reason::reload;
    if (worker.outgoing != Reason::none || worker.phase == Phase::booting)
        return worker.outgoing;
    if (pool.config.max_jobs > 0 && job_limit(pool, worker) - worker.jobs <= jobs_during_boot(pool, worker))
        return Reason::max_jobs;
    // Counted from its first moment of service, or a max_time below the boot time would never let a job run.
    if (pool.config.max_time > 0 &&
        now - worker.born - pool.boot_time >= pool.config.max_time * spread(worker) &&
        (worker.jobs > 0 || worker.phase == Phase::idle))
        return Reason::max_time;
    return nears_memory_limit(pool, worker) ? Reason::memory : Reason::none;
}

Reason reason_to_dismiss(const Host& host, const App& app, const Pool& pool, const Worker& worker) {
    if (host.stopping)
        return Reason::stop;
    if (pool.removed)
        return Reason::reload;
    if (worker.generation > app.current.id)
        return app.is_proving(worker) ? Reason::none : Reason::deploy;
    // A release that has been given up must fail no more jobs, so its workers do not stand in.
    const bool is_given_up = app.current.cause == DeployCause::rollback || is_condemned(app, worker);
    if (is_given_up && worker.generation < app.current.id)
        return Reason::deploy;
    if (pool.is_paused() && !(worker.phase == Phase::booting && needs_boot_to_find_queues(host, pool)))
        return Reason::pause;
    return worker.phase == Phase::booting ? worker.outgoing : Reason::none;
}

bool is_waited_for(const Host& host, const App& app, const Pool& pool, const Worker& worker) {
    // A survivor has generation 0, and no deploy has asked for it until there is a second one.
    const bool replaced = worker.generation == 0
                              ? app.current.id > 1
                              : worker.generation < app.current.id || worker.revision != pool.revision;
    return host.stopping || (worker.leaving() && (replaced || (pool.removed && worker.generation > 0)));
}

/// Less the time in which the master did not run. A worker may have been waiting for it, or frozen with it.
Seconds time_since(const Host& host, Seconds since, Seconds now) {
    return now - since - std::max(0.0, host.stalled_until - std::max(since, host.stalled_from));
}

bool is_past_stop_timeout(const Host& host, const Pool& pool, const Worker& worker, Seconds now) {
    return worker.drain_began != long_ago && pool.config.stop_timeout > 0 &&
           time_since(host, worker.drain_began, now) >= pool.config.stop_timeout;
}

void enforce_job(const Host& host, const Pool& pool, Worker& worker, Orders& orders, Seconds now) {
    const auto& config = pool.config;
    const Seconds age = time_since(host, worker.job.started, now);
    const bool is_draining = worker.drain_began != long_ago;
    const Seconds grace = std::max(config.kill_grace, worker.job.timed_out ? failing_timeout : 0);
    if (worker.job.timeout > 0 && age > worker.job.timeout + grace) {
        orders.kill(worker, Reason::hung,
                    fmt::format("still running after {}, past its timeout of {} and kill_grace",
                                format_duration(age), format_duration(worker.job.timeout)));
    } else if (is_past_stop_timeout(host, pool, worker, now)) {
        orders.kill(
            worker, Reason::stop_timeout,
            fmt::format("still running after the stop_timeout of {}", format_duration(config.stop_timeout)));
    } else if (is_draining && worker.job.interruptible && !worker.dismissal_sent && !worker.interrupted) {
        worker.interrupted = true;
        orders.terminate(worker);
    }
}

/// The master notices an outage only after some seconds, so only a reading that comes after the pop's
/// deadline shows that the broker works. The pop then gets one more second for its own answer.
bool broker_has_answered(const Pool& pool, Worker& worker, Seconds now) {
    worker.readings_when_overdue = worker.readings_when_overdue.value_or(pool.readings);
    if (pool.readings != worker.readings_when_overdue && !worker.broker_answered_at)
        worker.broker_answered_at = now;
    return now - worker.broker_answered_at.value_or(now) >= 1;
}

/// A pop that its broker is only slow to answer still goes through after a kill, and spends the job's
/// attempt. So a worker is stuck only if the broker has been answering the master all along.
bool is_stuck_in_pop(const Host& host, const Pool& pool, Worker& worker, Seconds now) {
    const Seconds limit = pool.config.pop_timeout;
    const Seconds waited = time_since(host, worker.since, now) - pool.config.work.rest;
    if (limit == 0 || waited <= limit)
        return false;
    if (!broker_has_answered(pool, worker, now) || now - pool.unanswered_at <= limit)
        return waited > limit + longest_outage_in_pop || is_past_stop_timeout(host, pool, worker, now);
    // A pop that blocks until there is a job must get the time to return with it.
    const Lane* lane = pool.lane_of(worker);
    const bool work_waits = !lane || now - lane->empty_at > std::min(limit, 2.0);
    return work_waits || worker.recalled || worker.leaving();
}

void update_times(const Host& host, const App& app, Pool& pool, Worker& worker, Seconds now) {
    if (Lane* lane = pool.lane_of(worker); lane && lane->waiting == 0)
        lane->empty_at = now;
    if (worker.dismissal_sent && now - *worker.dismissal_sent >= round_trip)
        worker.dismissal_sent.reset();
    if (worker.drain_began == long_ago && is_waited_for(host, app, pool, worker))
        worker.drain_began = now;
    // An idle worker reports after each sleep. If that report is late, it has gone on to a pop that hangs.
    const Seconds slept = std::max(pool.config.work.sleep, 1.0);
    if (worker.phase == Phase::idle && now - worker.since > slept + 3)
        worker.enter(Phase::popping, worker.since + slept);
}

void enforce_deadline(const Host& host, const App& app, const Pool& pool, Worker& worker, Orders& orders,
                      Seconds now) {
    const Seconds waited = time_since(host, worker.since, now);
    if (worker.killed != Reason::none) {
        if (now - worker.killed_at >= term_grace)
            orders.kill(worker, worker.killed, "");
        return;
    }
    if (host.stopping_now && (worker.phase == Phase::busy || (worker.holds_slot() && waited > term_grace)))
        return orders.kill(worker, Reason::stop_now, "`drover stop --now`");
    switch (worker.phase) {
    case Phase::busy:
        enforce_job(host, pool, worker, orders, now);
        break;
    case Phase::booting:
        if (app.config.boot_timeout > 0 && waited > app.config.boot_timeout)
            orders.kill(worker, Reason::boot_timeout,
                        fmt::format("still booting after the boot_timeout of {}",
                                    format_duration(app.config.boot_timeout)));
        break;
    case Phase::popping:
        if (is_stuck_in_pop(host, pool, worker, now))
            orders.kill(worker, Reason::pop_timeout,
                        fmt::format("stuck for {} while fetching a job", format_duration(waited)));
        break;
    case Phase::standby:
        if (worker.leaving() && waited > (host.stopping_now ? term_grace : exit_timeout))
            orders.kill(worker, Reason::exit_timeout,
                        fmt::format("still running {} after it was told to exit", format_duration(waited)));
        break;
    case Phase::idle:
        break;
    }
}

} // namespace

int job_limit(const Pool& pool, const Worker& worker) {
    return static_cast<int>(std::ceil(pool.config.max_jobs * spread(worker)));
}

void review_workers(const Host& host, const App& app, Pool& pool, Orders& orders, Seconds now) {
    for (auto& [id, worker] : pool.workers) {
        // A worker that is past `memory` is not healthy, so it never stands in.
        if (worker.at_limit && worker.outgoing == Reason::memory)
            orders.dismiss(worker, Reason::memory);
        if (!worker.leaving()) {
            worker.outgoing = due_for_replacement(app, pool, worker, now);
            if (const auto reason = reason_to_dismiss(host, app, pool, worker); reason != Reason::none)
                orders.dismiss(worker, reason);
            else if (worker.lane < 0 || worker.old_limits)
                orders.recall(worker);
        }
    }
}

void enforce_deadlines(const Host& host, const App& app, Pool& pool, Orders& orders, Seconds now) {
    if (pool.depth != Depth::known)
        pool.unanswered_at = now;
    for (auto& [id, worker] : pool.workers) {
        update_times(host, app, pool, worker, now);
        enforce_deadline(host, app, pool, worker, orders, now);
    }
}

std::vector<Order> enforce_memory(WorkerRef ref, Bytes used, Seconds now) {
    const Bytes limit = ref.pool->config.kill_memory;
    Worker& worker = edit(ref.worker);
    std::vector<Order> orders;
    if (limit > 0 && used > limit && worker.phase == Phase::busy && worker.killed == Reason::none) {
        const auto why =
            fmt::format("uses {}, above the kill_memory of {}", format_size(used), format_size(limit));
        Orders(orders, edit(ref.app), edit(ref.pool), now).kill(worker, Reason::kill_memory, why);
    }
    return orders;
}

std::vector<Order> recall_for_cancel(WorkerRef ref, Seconds now) {
    std::vector<Order> orders;
    Orders(orders, edit(ref.app), edit(ref.pool), now).recall(edit(ref.worker));
    return orders;
}

std::vector<Order> kill_for_cancel(WorkerRef ref, const std::string& why, Seconds now) {
    std::vector<Order> orders;
    Orders(orders, edit(ref.app), edit(ref.pool), now).kill(edit(ref.worker), Reason::cancelled, why);
    return orders;
}

} // namespace drover::policy
