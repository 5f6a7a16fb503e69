#include "policy/workers/reports.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "policy/deploy/rollout.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::policy {
namespace {

using telemetry::Level;

constexpr Seconds first_backoff = 0.1;
constexpr Seconds longest_backoff = 10;
constexpr Seconds crash_memory = 60;
constexpr std::size_t warning_limit = 10;

Lane* lane_of(Post post) {
    return post.worker->lane < 0 ? nullptr : &post.pool->lanes[static_cast<std::size_t>(post.worker->lane)];
}

void blend(Seconds& average, Seconds sample, double weight) {
    average = average == 0 ? sample : average + (sample - average) * weight;
}

void set_waiting(Pool& pool, QueueState& queue, std::int64_t waiting) {
    if (!pool.holds_back(queue))
        pool.lanes[static_cast<std::size_t>(queue.lane)].waiting += waiting - queue.waiting;
    queue.waiting = waiting;
}

void count_failure(Pool& pool, int& failures, const Worker& worker, Seconds now) {
    // Workers that were already running at the last failure share its cause: they are one failure, not many.
    if (worker.born >= pool.failed_at || failures == 0)
        ++failures;
    pool.failed_at = now;
    pool.retry_at = now + backoff(failures);
}

void boot_failed(Host& host, Post post, const std::string& detail, Seconds now) {
    auto& [app, pool, worker] = post;
    if (app->candidate && worker->generation == app->candidate->id)
        return refuse_candidate(
            host, *app,
            app->pools.size() > 1 ? fmt::format("in the pool {}, {}", pool->config.name, detail) : detail,
            now);
    if (worker->generation != app->current.id || worker->revision != pool->revision)
        return;
    const bool is_news = pool->boot_failures == 0 || pool->failure != detail;
    count_failure(*pool, pool->boot_failures, *worker, now);
    pool->failure = detail;
    host.note(Level::error, *app, pool, worker->pid,
              fmt::format("cannot boot, next try in {}: {}", format_duration(pool->retry_at - now),
                          is_news ? detail : "same error"));
}

void crashed(Host& host, Post post, Reason reason, const std::string& detail, Seconds now) {
    auto& [app, pool, worker] = post;
    if (now - pool->failed_at > crash_memory)
        pool->crashes = 0;
    if (pool->boot_failures == 0) {
        const Seconds retry_at = pool->retry_at;
        count_failure(*pool, pool->crashes, *worker, now);
        // This one has booted and popped, so the fault is its job's, and other jobs wait for the next.
        if (worker->phase == Phase::busy)
            pool->retry_at = retry_at;
        pool->failure = detail;
    }
    host.note(reason == Reason::quit ? Level::warning : Level::error, *app, pool, worker->pid,
              worker->phase == Phase::busy ? fmt::format("died during {}: {}", describe(worker->job), detail)
                                           : detail,
              telemetry::Topic::kill);
}

} // namespace

Seconds backoff(int failures) {
    return std::min(longest_backoff, first_backoff * std::exp2(std::min(failures - 1, 20)));
}

bool worker_ready(Host& host, Post post, Bytes memory, Seconds now) {
    auto& [app, pool, worker] = post;
    if (worker->phase != Phase::booting)
        return false;
    worker->enter(Phase::waiting, now);
    worker->memory = pool->worker_memory = memory;
    blend(pool->boot_time, now - worker->born, 0.5);
    if (worker->generation == app->current.id && worker->revision == pool->revision &&
        pool->boot_failures > 0) {
        host.note(Level::info, *app, pool, worker->pid, "boots again");
        pool->boot_failures = 0;
        pool->retry_at = long_ago;
        retry_refused(*app);
    }
    return true;
}

bool worker_waiting(Post post, Reason spent, Seconds now) {
    Worker& worker = *post.worker;
    if (worker.phase != Phase::looking && worker.phase != Phase::idle)
        return false;
    worker.enter(Phase::waiting, now);
    worker.lane = -1;
    worker.recalled = false;
    if (spent != Reason::none) {
        worker.spent = true;
        worker.outgoing = spent;
    }
    return true;
}

bool worker_idle(Post post, Seconds now) {
    Worker& worker = *post.worker;
    if (worker.phase != Phase::looking && worker.phase != Phase::idle)
        return false;
    worker.enter(worker.recalled || worker.leaving() ? Phase::looking : Phase::idle, now);
    Lane* lane = lane_of(post);
    if (!lane)
        return true;
    lane->found_empty = now;
    if (lane->waiting > 0 && !lane->stalled() && (++lane->fruitless, !lane->stalled())) {
        // The pop is newer than the last reading. The next reading tells whether jobs really are left.
        for (auto& [name, queue] : post.pool->queues) {
            if (queue.lane == worker.lane && !queue.paused)
                set_waiting(*post.pool, queue, 0);
        }
    }
    return true;
}

bool worker_popping(Post post, Seconds now) {
    Worker& worker = *post.worker;
    if (worker.phase != Phase::looking && worker.phase != Phase::idle)
        return false;
    worker.enter(Phase::looking, now);
    return true;
}

bool job_warning(Pool& pool, const std::string& text, Seconds now) {
    std::erase_if(pool.warnings, [&](const auto& entry) { return now - entry.second > warning_life; });
    if (pool.warnings.size() >= warning_limit && !pool.warnings.contains(text))
        return false;
    return pool.warnings.insert_or_assign(text, now).second;
}

bool job_started(Post post, Job job) {
    Worker& worker = *post.worker;
    if (worker.phase != Phase::looking && worker.phase != Phase::idle)
        return false;
    worker.enter(Phase::busy, job.started);
    ++worker.jobs;
    post.pool->fleet.demand.granted = std::max(0, post.pool->fleet.demand.granted - 1);
    maintenance_seen(*post.pool, false);
    post.pool->fleet.pop_fails = false;
    if (const auto queue = post.pool->queues.find(job.queue); queue != post.pool->queues.end()) {
        set_waiting(*post.pool, queue->second, std::max<std::int64_t>(0, queue->second.waiting - 1));
        if (auto& started = queue->second.started_since_asked)
            ++*started;
    }
    if (Lane* lane = lane_of(post)) {
        lane->fruitless = 0;
        lane->found_empty = long_ago;
    }
    worker.job = std::move(job);
    return true;
}

bool job_finished(Post post, const std::string& outcome, Bytes memory, Seconds now) {
    auto& [app, pool, worker] = post;
    if (worker->phase != Phase::busy)
        return false;
    worker->enter(Phase::looking, now);
    worker->memory = pool->worker_memory = memory;
    if (worker->jobs == 1)
        worker->first_memory = memory;
    if (Lane* lane = lane_of(post))
        blend(lane->job_time, std::max(now - worker->job.started + pool->config.work.rest, 1e-4), 0.2);
    ++pool->outcomes[outcome];
    pool->crashes = 0;
    if (pool->boot_failures == 0)
        pool->retry_at = std::min(pool->retry_at, pool->failed_at + first_backoff);
    return true;
}

void worker_detached(Post post, Seconds now) {
    Worker& worker = *post.worker;
    if (!worker.leaving() && worker.phase != Phase::booting)
        worker.dismissed = Reason::detached;
    if (worker.phase == Phase::idle || worker.phase == Phase::waiting)
        worker.enter(worker.holds_slot() ? Phase::looking : Phase::waiting, now);
}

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

void worker_gone(Host& host, Post post, Reason reason, const std::string& detail, Seconds now) {
    auto& [app, pool, worker] = post;
    ++pool->exits[name_of(reason)];
    if (worker->phase == Phase::busy) {
        pool->killed_at = now;
        pool->last_kill = fmt::format("{} ended with its worker: {}", describe(worker->job), detail);
    }
    if (reason == Reason::boot_failed || reason == Reason::boot_timeout) {
        boot_failed(host, post, detail, now);
    } else if (app->candidate && worker->generation == app->candidate->id && !worker->leaving()) {
        refuse_candidate(host, *app, detail, now);
    } else if (reason == Reason::crash || reason == Reason::quit) {
        crashed(host, post, reason, detail, now);
    } else if (reason >= Reason::pop_timeout) {
        host.note(Level::error, *app, pool, worker->pid,
                  worker->phase == Phase::busy ? fmt::format("killed {}: {}", describe(worker->job), detail)
                                               : "killed: " + detail,
                  telemetry::Topic::kill);
    } else if (worker->phase != Phase::booting) {
        host.note(Level::info, *app, pool, worker->pid,
                  fmt::format("left ({}); jobs run: {}", name_of(reason), worker->jobs));
    }
    pool->workers.erase(worker->id);
    // Only a worker could say that pops work again.
    if (pool->workers.empty())
        pool->fleet.pop_fails = false;
}

void maintenance_seen(Pool& pool, bool is_down) {
    if (std::exchange(pool.maintenance, is_down) != is_down)
        count_waiting(pool);
}

bool pauses_seen(Pool& pool, const std::set<std::string>& paused) {
    bool changed = false;
    pool.paused_queues = 0;
    for (auto& [name, queue] : pool.queues) {
        Lane& lane = pool.lanes[static_cast<std::size_t>(queue.lane)];
        const bool is_paused = paused.contains(name);
        pool.paused_queues += is_paused ? 1 : 0;
        if (std::exchange(queue.paused, is_paused) != is_paused) {
            lane.fruitless = 0;
            changed = true;
        }
    }
    count_waiting(pool);
    return changed;
}

void depth_asked(Pool& pool, const std::string& queue) {
    if (const auto found = pool.queues.find(queue); found != pool.queues.end())
        found->second.started_since_asked = 0;
}

void depth_read(Pool& pool, const std::string& queue, std::int64_t waiting) {
    const auto found = pool.queues.find(queue);
    if (found == pool.queues.end())
        return;
    pool.depth = Depth::known;
    ++pool.readings;
    const int started = std::exchange(found->second.started_since_asked, std::nullopt).value_or(0);
    set_waiting(pool, found->second, std::max<std::int64_t>(0, waiting - started));
    if (Lane& lane = pool.lanes[static_cast<std::size_t>(found->second.lane)]; lane.waiting == 0)
        lane.fruitless = 0;
}

void depth_lost(Pool& pool) {
    pool.depth = Depth::unknown;
    for (auto& [name, queue] : pool.queues)
        set_waiting(pool, queue, 0);
}

} // namespace drover::policy
