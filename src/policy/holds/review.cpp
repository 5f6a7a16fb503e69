#include "policy/holds/review.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/holds/allowance.hpp"
#include "policy/holds/breaker.hpp"
#include "policy/holds/limits.hpp"

namespace drover::policy {
namespace {

/// A limit has stopped holding once it has held nothing for this long, so that the timeline does not flap.
constexpr Seconds limit_calm = 30;
/// Classes that are in the rules only because their jobs have been set aside.
constexpr std::size_t draining_class_limit = 500;

bool has_queue_rate(const Pool& pool) {
    return std::ranges::any_of(pool.config.queues, [](const auto& queue) { return queue.rate.jobs > 0; });
}

template <class Visit>
void each_pause(const Holds& holds, Visit visit) {
    std::ranges::for_each(holds.pauses, visit);
    std::ranges::for_each(holds.fleet_pauses, visit);
}

template <class Visit>
void each_group(App& app, Visit visit) {
    for (auto& pool : app.pools) {
        for (auto& queue : pool.second.queues) {
            for (auto& group : queue.second.held)
                visit(group.second);
        }
    }
}

/// Those that wait for something other than a limit.
std::set<std::string> stopped_classes(const App& app) {
    std::set<std::string> classes;
    each_pause(app.holds, [&](const Pause& pause) {
        if (!pause.target.job_class.empty())
            classes.insert(pause.target.job_class);
    });
    for (const auto& [job_class, breaker] : app.holds.breakers) {
        if (breaker.state != BreakerState::closed)
            classes.insert(job_class);
    }
    for (const auto& entry : app.holds.missing_classes)
        classes.insert(entry.first);
    return classes;
}

/// A class whose hold has ended stays in the rules until its groups are empty, so that it keeps its order.
std::vector<std::string> draining_classes(App& app, const std::set<std::string>& restricted) {
    std::set<std::string> classes;
    each_group(app, [&](const HeldGroup& group) {
        if (classes.size() < draining_class_limit && !restricted.contains(group.job_class))
            classes.insert(group.job_class);
    });
    std::erase_if(classes, [&](const std::string& job_class) {
        return std::ranges::any_of(restricted,
                                   [&](const auto& pattern) { return matches(pattern, job_class); });
    });
    // A name with a number has a group of its own only under an exact rule. It must stay in the group that it
    // has, or new jobs could overtake those that wait.
    std::vector<std::string> patterns;
    patterns.reserve(classes.size());
    for (const auto& name : classes) {
        const bool has_number = name.find_first_of("0123456789") != std::string::npos;
        const bool has_exact_rule = std::ranges::count(app.holds.rules.classes, name) > 0;
        patterns.push_back(has_number && !has_exact_rule ? name + "*" : name);
    }
    return patterns;
}

HoldRules make_rules(App& app, std::set<std::string> classes) {
    for (const Limit& limit : app.holds.limits)
        classes.insert(limit.subject);
    classes.merge(unproven_classes(app));

    HoldRules rules{.classes = draining_classes(app, classes),
                    .holds_queues = is_going_back(app),
                    .asks_after_failure = has_any_breaker(app.config) || is_watching(app)};
    rules.classes.insert(rules.classes.end(), classes.begin(), classes.end());
    each_pause(app.holds, [&](const Pause& pause) {
        const bool is_of_queue = !pause.target.queue.empty() && pause.target.job_class.empty();
        rules.holds_queues = rules.holds_queues || is_of_queue;
    });
    for (const auto& [name, pool] : app.pools)
        rules.holds_queues = rules.holds_queues || has_queue_rate(pool);
    return rules;
}

void review_limit(Host& host, const App& app, const Pool* pool, Limit& limit, Seconds now) {
    if (app.config.fleet.enabled)
        want_lease(app, limit, now);
    const bool begins = limit.held_jobs > 0 && !limit.holding_since;
    if (limit.held_jobs > 0)
        limit.last_held = now;
    const bool ends = limit.holding_since && now - limit.last_held > limit_calm;
    if (!begins && !ends)
        return;
    limit.holding_since = begins ? std::optional(now) : std::nullopt;
    host.note(Level::info, app, pool, 0,
              fmt::format("{} {} {} its {} of {}", pool ? "queue" : "class", limit.subject,
                          begins ? "is held to" : "is within", limit.is_rate() ? "rate" : "max_running",
                          describe(limit)),
              Topic::hold);
}

std::optional<Seconds> next_hold_change(const App& app, Seconds now) {
    std::optional<Seconds> first = next_watch_change(app, now);
    const auto consider = [&](std::optional<Seconds> at) {
        if (at && (!first || *at < *first))
            first = at;
    };
    each_limit(app, [&](const Pool*, const Limit& limit) {
        if (limit.held_jobs > 0)
            consider(next_room(limit));
    });
    for (const auto& entry : app.holds.breakers)
        consider(next_breaker_change(entry.second, now));
    return first;
}

/// Only a worker of the current release can tell what the pool's driver is.
void update_hold_support(const App& app, Pool& pool) {
    for (const auto& [id, worker] : pool.workers) {
        const bool is_current = worker.generation == app.current.id && worker.revision == pool.revision;
        if (is_current && worker.hold_support != HoldSupport::unknown)
            pool.hold_support = worker.hold_support;
    }
}

bool has_held_groups(const App& app) {
    return std::ranges::any_of(app.pools, [](const auto& entry) { return entry.second.held_groups > 0; });
}

} // namespace

void update_holds(Host& host, App& app, Seconds now) {
    Holds& holds = app.holds;
    review_breakers(host, app, now);
    // A worker of the rolled-back release would only put such a job back again.
    if (!holds.missing_classes.empty() && !app.current.is_rollback() &&
        old_workers(app, app.current.id, false) == 0)
        holds.missing_classes.clear();

    const bool was_holding = holds.rules.asks_before_each_pop();
    auto blocked = stopped_classes(app);
    if (auto rules = make_rules(app, blocked); rules != holds.rules) {
        holds.rules = std::move(rules);
        ++holds.revision;
    }
    if (was_holding || holds.rules.asks_before_each_pop() || has_held_groups(app)) {
        for (auto& [name, pool] : app.pools)
            update_queue_limits(pool, now);
        share_allowances(app, now);
    }

    each_limit(app, [&](const Pool* pool, Limit& limit) {
        review_limit(host, app, pool, limit, now);
        if (!pool && (limit.held_jobs > 0 || room_in(app, limit) == 0))
            blocked.insert(limit.subject);
    });
    holds.blocked_classes.assign(blocked.begin(), blocked.end());
    holds.next_change = next_hold_change(app, now);
}

void send_rules(const App& app, Pool& pool, Orders& orders, Seconds now) {
    update_hold_support(app, pool);
    for (auto& [id, worker] : pool.workers) {
        if (worker.rules_sent && worker.phase != Phase::popping && now - *worker.rules_sent >= round_trip)
            worker.rules_sent.reset();
        if (worker.phase == Phase::booting || worker.leaving() || worker.rules_revision == app.holds.revision)
            continue;
        if (worker.hold_support != HoldSupport::unknown)
            orders.send_rules(worker);
        else if (app.holds.rules.asks_before_each_pop())
            orders.dismiss(worker, Reason::reload); // it is from before an upgrade, and would hold nothing
    }
}

std::vector<std::string> classes_to_set_aside(const App& app, const Pool& pool) {
    return pool.hold_support == HoldSupport::classes ? app.holds.blocked_classes : std::vector<std::string>();
}

bool wants_class_holds(const App& app) {
    return has_any_breaker(app.config) || !app.holds.limits.empty() || !stopped_classes(app).empty();
}

} // namespace drover::policy
