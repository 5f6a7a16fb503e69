#include "policy/workers/exits.hpp"

#include <utility>

#include <fmt/core.h>

#include "base/backoff.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/edit.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/scaling/pool_size.hpp"

namespace drover::policy {
namespace {

constexpr Seconds between_boots_to_find_queues = 30;

void count_failure(Pool& pool, int& failures, const Worker& worker, Seconds now) {
    // Workers that were already running at the last failure share its cause: they are one failure, not many.
    if (worker.born >= pool.failed_at || failures == 0)
        ++failures;
    pool.failed_at = now;
    pool.retry_at = now + backoff(failures);
}

void boot_failed(Host& host, App& app, Pool& pool, const Worker& worker, const std::string& detail,
                 Seconds now) {
    if (app.is_proving(worker)) {
        const auto error =
            app.pools.size() > 1 ? fmt::format("in the pool {}, {}", pool.config.name, detail) : detail;
        return refuse_candidate(host, app, error, now);
    }
    if (worker.generation != app.current.id || worker.revision != pool.revision)
        return;
    if (needs_boot_to_find_queues(host, pool) && pool.boot_failures == 0) {
        if (std::exchange(pool.search_failure, detail) != detail)
            host.note(Level::warning, app, &pool, worker.pid, "cannot boot to find its queues: " + detail);
        pool.search_retry_at = now + between_boots_to_find_queues;
        return;
    }
    const bool is_news = pool.boot_failures == 0 || pool.failure != detail;
    count_failure(pool, pool.boot_failures, worker, now);
    pool.failure = detail;
    host.note(Level::error, app, &pool, worker.pid,
              fmt::format("cannot boot, next try in {}: {}", format_duration(pool.retry_at - now),
                          is_news ? detail : "same error"));
}

void count_crash(Pool& pool, const Worker& worker, const std::string& detail, Seconds now) {
    if (now - pool.failed_at > crashes_are_forgotten)
        pool.crashes = 0;
    if (pool.boot_failures > 0)
        return;
    const Seconds retry_at = pool.retry_at;
    count_failure(pool, pool.crashes, worker, now);
    // This worker has booted and popped, so the fault lies with its job. Other jobs need the next worker at
    // once.
    if (worker.phase == Phase::busy)
        pool.retry_at = retry_at;
    pool.failure = detail;
}

bool is_kill(Reason reason) {
    switch (reason) {
    case Reason::pop_timeout:
    case Reason::exit_timeout:
    case Reason::stop_timeout:
    case Reason::stop_now:
    case Reason::kill_memory:
    case Reason::hung:
    case Reason::cancelled:
    case Reason::timeout:
        return true;
    default:
        return false;
    }
}

} // namespace

Reason exit_reason(const Worker& worker, Reason own, bool clean_status) {
    if (worker.killed != Reason::none)
        return worker.killed;
    if (worker.phase == Phase::booting)
        return Reason::boot_failed;
    if (own == Reason::timeout)
        return own;
    if (worker.phase == Phase::busy || !clean_status)
        return Reason::crash;
    return worker.leaving() ? worker.dismissed : Reason::quit;
}

bool left_in_good_order(const Worker& worker, bool clean_status) {
    return clean_status && worker.phase != Phase::busy && worker.phase != Phase::booting;
}

void worker_gone(Ref<Host> state, WorkerRef ref, Reason reason, const std::string& detail, Seconds now) {
    Host& host = edit(state);
    App& app = edit(ref.app);
    Pool& pool = edit(ref.pool);
    const Worker& worker = *ref.worker;
    const bool was_busy = worker.phase == Phase::busy;
    ++pool.exits[reason];
    if (was_busy) {
        pool.killed_at = now;
        pool.last_kill = fmt::format("{} ended with its worker: {}", describe(worker.job), detail);
    }
    if (reason == Reason::boot_failed || reason == Reason::boot_timeout) {
        boot_failed(host, app, pool, worker, detail, now);
    } else if (app.is_proving(worker) && !worker.leaving()) {
        refuse_candidate(host, app, detail, now);
    } else if (reason == Reason::crash || reason == Reason::quit) {
        count_crash(pool, worker, detail, now);
        const auto text = was_busy ? fmt::format("died during {}: {}", describe(worker.job), detail) : detail;
        host.note(reason == Reason::quit ? Level::warning : Level::error, app, &pool, worker.pid, text,
                  Topic::kill);
    } else if (is_kill(reason)) {
        const auto text =
            was_busy ? fmt::format("killed {}: {}", describe(worker.job), detail) : "killed: " + detail;
        host.note(Level::error, app, &pool, worker.pid, text, Topic::kill);
    } else if (worker.phase != Phase::booting) {
        host.note(Level::info, app, &pool, worker.pid,
                  fmt::format("left ({}); jobs run: {}", name_of(reason), worker.jobs));
    }
    pool.workers.erase(WorkerId{worker.id});
    // Only a worker could say that pops work again.
    if (pool.workers.empty())
        pool.fleet.pop_fails = false;
}

void worker_detached(WorkerRef ref, Seconds now) {
    Worker& worker = edit(ref.worker);
    if (!worker.leaving() && worker.phase != Phase::booting)
        worker.dismissed = Reason::detached;
    // The closed channel ends its sleep, and its deadline to leave counts from now.
    if (worker.phase == Phase::idle)
        worker.enter(Phase::popping, now);
    else if (worker.phase == Phase::standby)
        worker.enter(Phase::standby, now);
}

WorkerRef adopt_survivor(Ref<Host> state, const PoolId& pool_id, Seconds now) {
    Host& host = edit(state);
    const bool has_app = host.apps.contains(pool_id.app);
    App& app = host.apps[pool_id.app];
    if (!has_app) {
        app.config.name = pool_id.app;
        app.removed = true;
    }
    const bool has_pool = app.pools.contains(pool_id.pool);
    Pool& pool = app.pools[pool_id.pool];
    if (!has_pool) {
        pool.config.name = pool_id.pool;
        pool.removed = true;
        build_lanes(app, pool);
    }
    ++host.last_worker;
    Worker& worker = pool.workers[host.last_worker];
    worker.id = host.last_worker;
    worker.born = now;
    worker.dismissed = Reason::detached;
    worker.enter(Phase::popping, now);
    return {app, pool, worker};
}

void place_survivor(WorkerRef ref, Seconds now) {
    const auto& name = ref.worker->job.queue;
    queue_found(ref.pool_ref(), name, now);
    if (const auto queue = ref.pool->queues.find(name); queue != ref.pool->queues.end())
        edit(ref.worker).lane = queue->second.lane;
}

void record_read(const Host& host, WorkerRef ref, RecordShows shows, Seconds now) {
    Worker& worker = edit(ref.worker);
    switch (shows) {
    case RecordShows::no_job:
        if (worker.holds_slot())
            worker.enter(Phase::standby, now);
        break;
    case RecordShows::next_job:
        if (worker.phase == Phase::busy)
            worker.enter(Phase::popping, now);
        break;
    case RecordShows::not_kept:
        // It may well be running a job, so its silence must not be taken for a stuck pop.
        if (worker.phase == Phase::popping && !host.stopping_now)
            worker.since = now;
        break;
    }
}

} // namespace drover::policy
