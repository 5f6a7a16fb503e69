#include "policy/holds/list.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/holds/allowance.hpp"
#include "policy/holds/limits.hpp"
#include "policy/holds/pauses.hpp"

namespace drover::policy {
namespace {

/// A pause of whole queues holds the jobs that have not been set aside too.
std::int64_t jobs_under_pause(const App& app, const HoldTarget& target) {
    std::map<std::pair<std::string, std::string>, std::int64_t> by_queue;
    for (const auto& [pool_name, pool] : app.pools) {
        for (const auto& [name, queue] : pool.queues) {
            if (covers(target, {pool_name, name, ""}))
                by_queue[{pool.queue_place(), name}] = queue.waiting;
        }
    }
    std::int64_t jobs = jobs_set_aside(app, target);
    for (const auto& entry : by_queue)
        jobs += entry.second;
    return jobs;
}

Hold hold_of_pause(const App& app, const Pause& pause, bool by_fleet, Seconds unix_time) {
    Hold hold{.reason = HoldReason::pause,
              .target = pause.target,
              .jobs = jobs_under_pause(app, pause.target),
              .detail = by_fleet ? "paused by the fleet" : "paused",
              .age = unix_time - pause.since,
              .by_fleet = by_fleet};
    if (pause.until > 0)
        hold.time_left = pause.until - unix_time;
    return hold;
}

Hold hold_of_breaker(const App& app, const std::string& job_class, const Breaker& breaker, Seconds now) {
    Hold hold{.reason = HoldReason::breaker,
              .target = {.job_class = job_class},
              .jobs = jobs_set_aside(app, {.job_class = job_class}),
              .detail = "its jobs fail: " + breaker.error,
              .age = now - breaker.opened_at};
    if (breaker.state == BreakerState::open)
        hold.time_left = breaker.retry_at - now;
    else
        hold.detail = fmt::format("it is let back gradually, {} in this step", count_of(breaker.step, "job"));
    return hold;
}

Hold hold_of_limit(const App& app, const Pool* pool, const Limit& limit, Seconds now) {
    Hold hold{.reason = limit.is_rate() ? HoldReason::rate : HoldReason::max_running,
              .target = {.job_class = limit.subject},
              .jobs = limit.held_jobs,
              .detail = describe(limit),
              .age = now - limit.holding_since.value_or(now),
              .by_fleet = app.config.fleet.enabled};
    if (pool)
        hold.target = {.pool = pool->config.name, .queue = limit.subject};
    else
        hold.jobs = std::min(hold.jobs, jobs_set_aside(app, hold.target));
    if (hold.by_fleet)
        hold.detail += fmt::format(" in the fleet, {} of them on this host", limit.lease.granted);
    if (const auto at = next_room(limit))
        hold.time_left = *at - now;
    return hold;
}

bool has_every_depth(const App& app, const HoldTarget& target) {
    return std::ranges::all_of(app.pools, [&](const auto& entry) {
        const Pool& pool = entry.second;
        return pool.depth == Depth::known || pool.removed ||
               std::ranges::none_of(pool.queues, [&](const auto& queue) {
                   return covers({target.pool, target.queue}, {entry.first, queue.first, ""});
               });
    });
}

void add_holds_of_releases(const App& app, std::vector<Hold>& holds, Seconds now) {
    for (const auto& [job_class, since] : app.holds.missing_classes)
        holds.push_back({.reason = HoldReason::rollback,
                         .target = {.job_class = job_class},
                         .jobs = jobs_set_aside(app, {.job_class = job_class}),
                         .detail = "the rolled-back release lacks it, so it waits for the next deploy",
                         .age = now - since});
    if (!app.watch || unproven_allowance(app, now) > 0)
        return;
    for (const auto& job_class : unproven_classes(app)) {
        if (const auto jobs = jobs_set_aside(app, {.job_class = job_class}); jobs > 0)
            holds.push_back(
                {.reason = HoldReason::watch,
                 .target = {.job_class = job_class},
                 .jobs = jobs,
                 .detail = "only a few of its jobs start until one has succeeded on the new release",
                 .age = now - app.watch->began});
    }
}

} // namespace

const char* name_of(HoldReason reason) {
    constexpr std::array names{"pause", "breaker", "rate", "max_running", "rollback", "watch"};
    return names.at(static_cast<std::size_t>(reason));
}

std::vector<Hold> list_holds(const App& app, Seconds now, Seconds unix_time) {
    std::vector<Hold> holds;
    holds.reserve(app.holds.pauses.size() + app.holds.fleet_pauses.size());
    for (const Pause& pause : app.holds.pauses)
        holds.push_back(hold_of_pause(app, pause, false, unix_time));
    for (const Pause& pause : app.holds.fleet_pauses)
        holds.push_back(hold_of_pause(app, pause, true, unix_time));
    for (const auto& [job_class, breaker] : app.holds.breakers) {
        if (breaker.state != BreakerState::closed)
            holds.push_back(hold_of_breaker(app, job_class, breaker, now));
    }
    each_limit(app, [&](const Pool* pool, const Limit& limit) {
        if (limit.held_jobs > 0)
            holds.push_back(hold_of_limit(app, pool, limit, now));
    });
    add_holds_of_releases(app, holds, now);
    for (Hold& hold : holds)
        hold.is_counted = has_every_depth(app, hold.target);
    return holds;
}

std::set<std::string> known_classes(const App& app) {
    std::set<std::string> classes;
    for (const auto* records : {&app.releases.before, &app.releases.present}) {
        for (const auto& entry : *records)
            classes.insert(entry.first);
    }
    for (const auto& [pool_name, pool] : app.pools) {
        for (const auto& [id, worker] : pool.workers)
            classes.insert(worker.job.name);
        for (const auto& [name, queue] : pool.queues) {
            for (const auto& [id, group] : queue.held)
                classes.insert(group.job_class);
        }
    }
    classes.erase("");
    return classes;
}

} // namespace drover::policy
