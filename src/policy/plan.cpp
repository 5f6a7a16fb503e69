#include "policy/plan.hpp"

#include <algorithm>
#include <utility>

#include "policy/deploy/rollout.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/edit.hpp"
#include "policy/holds/review.hpp"
#include "policy/scaling/balance.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/workers/idle_memory.hpp"
#include "policy/workers/limits.hpp"

namespace drover::policy {
namespace {

/// A boot that takes longer is waiting for something other than a core.
constexpr Seconds boot_on_core = 1;
constexpr Seconds shortest_stall = 0.5;

void forget_removed(Host& host) {
    for (auto& [name, app] : host.apps)
        std::erase_if(app.pools,
                      [](const auto& entry) { return entry.second.removed && entry.second.workers.empty(); });
    std::erase_if(host.apps,
                  [](const auto& entry) { return entry.second.removed && entry.second.pools.empty(); });
}

/// Dismisses `count` of `workers`, those with nothing to do first.
void dismiss_surplus(std::vector<Worker*> workers, int count, Orders& orders) {
    if (count <= 0)
        return;
    const bool all = std::cmp_greater_equal(count, workers.size());
    std::ranges::stable_sort(workers, {}, [](const Worker* w) {
        return std::tuple(!w->at_limit, w->phase != Phase::standby, w->phase != Phase::idle);
    });
    for (Worker* worker : workers) {
        if (count == 0)
            return;
        if (all || worker->phase == Phase::standby || worker->phase == Phase::idle) {
            orders.dismiss(*worker, worker->outgoing == Reason::none ? Reason::surplus : worker->outgoing);
            --count;
        } else {
            orders.recall(*worker); // whichever finishes first is the one to go
        }
    }
}

void shrink_to_size(PoolPlan& plan) {
    const int fresh = static_cast<int>(plan.groups.fresh.size());
    const int stand_ins = static_cast<int>(plan.groups.stand_ins.size());
    const int stand_ins_needed = std::max(0, plan.pool.size - fresh);
    dismiss_surplus(plan.groups.stand_ins, stand_ins - stand_ins_needed, plan.orders);
    dismiss_surplus(plan.groups.fresh, fresh - plan.pool.size, plan.orders);
}

/// The pool that has gone longest without a slot is first to a free one.
void assign_slots(const Host& host, std::vector<PoolPlan>& plans, Seconds now) {
    std::vector<PoolPlan*> in_turn;
    int host_slots = host.max_workers;
    for (PoolPlan& plan : plans) {
        in_turn.push_back(&plan);
        host_slots -= plan.groups.slots;
    }
    std::ranges::stable_sort(in_turn, {}, [](const PoolPlan* plan) {
        return std::tuple(plan->groups.admitted, plan->pool.turn.last_served);
    });
    for (PoolPlan* plan : in_turn) {
        assign_workers(plan->app, plan->pool, plan->orders, host_slots, now);
        enforce_deadlines(host, plan->app, plan->pool, plan->orders, now);
    }
}

int boots_wanted(const Host& host, const PoolPlan& plan, Seconds now) {
    const auto& [app, pool, orders, groups] = plan;
    if (needs_boot_to_find_queues(host, pool))
        return groups.booting == 0 && now >= std::max(pool.retry_at, pool.search_retry_at) ? 1 : 0;
    if (!is_serving(host, pool))
        return 0;
    // While boots fail there is always one more try, so that the pool finds out when they work again.
    if (pool.boot_failures > 0)
        return groups.booting == 0 && now >= pool.retry_at ? 1 : 0;
    const int missing = pool.size - static_cast<int>(groups.fresh.size()) - groups.booting;
    if (now >= pool.retry_at)
        return missing;
    // After a crash only the replacement of a healthy worker goes ahead at once.
    return std::min(missing, static_cast<int>(groups.stand_ins.size()) - groups.booting);
}

int cores_used_by_boots(const Host& host, Seconds now) {
    int used = 0;
    each_pool(host, [&](const App&, const Pool& pool) {
        for (const auto& [id, worker] : pool.workers)
            used += worker.phase == Phase::booting && now - worker.born < boot_on_core ? 1 : 0;
    });
    return used;
}

/// A pool without any worker goes first, so that bursts in others do not hold up its only job. That holds
/// only in every other round of boots, so the other pools cannot starve.
bool boots_out_of_turn(const Host& host, const Pool& pool) {
    return pool.workers.empty() && pool.boot_failures == 0 && !host.has_booted_out_of_turn;
}

void start_workers(Host& host, std::vector<PoolPlan>& plans, int cores, Seconds now) {
    const auto start = [&host](PoolPlan& plan, const Generation& generation) {
        ++host.last_worker;
        plan.orders.start(host.last_worker, generation.id);
    };
    int free_cores = cores - cores_used_by_boots(host, now);
    for (PoolPlan& plan : plans) {
        if (free_cores > 0 && plan.app.candidate && !plan.pool.removed && !plan.groups.proving) {
            start(plan, *plan.app.candidate);
            --free_cores;
        }
    }
    // Pools take turns, or one that replaces each worker at once would take every boot.
    std::vector<Claim> claims;
    for (const PoolPlan& plan : plans) {
        const int wanted = std::max(0, boots_wanted(host, plan, now));
        const Seconds head_start = boots_out_of_turn(host, plan.pool) ? 2 * long_ago : 0;
        claims.push_back({.max = wanted, .demand = wanted, .rank = plan.pool.last_boot_at + head_start});
    }
    const auto boots = share(claims, free_cores);
    std::optional<bool> is_out_of_turn;
    for (std::size_t i = 0; i < plans.size(); ++i) {
        if (boots[i] == 0)
            continue;
        is_out_of_turn = is_out_of_turn.value_or(false) || boots_out_of_turn(host, plans[i].pool);
        plans[i].pool.last_boot_at = now;
        for (int n = 0; n < boots[i]; ++n)
            start(plans[i], plans[i].app.current);
    }
    host.has_booted_out_of_turn = is_out_of_turn.value_or(host.has_booted_out_of_turn);
}

/// Whether nothing is under way in this pool.
bool is_quiet(const App& app, const Pool& pool) {
    const bool is_settled = std::ranges::all_of(pool.workers, [](const auto& entry) {
        const Worker& worker = entry.second;
        return !worker.leaving() && (worker.phase == Phase::idle || worker.phase == Phase::standby);
    });
    return is_settled && !app.is_deploying() && pool.boot_failures == 0 &&
           std::cmp_greater_equal(pool.workers.size(), pool.size);
}

/// Whether all news of this app comes as an event: it has no worker, and no symlink has to be looked at.
bool is_asleep(const App& app) {
    const auto is_empty = [](const auto& entry) {
        return entry.second.workers.empty() && !entry.second.is_paused();
    };
    return !app.config.follow_symlink && app.refused.generation == 0 && !app.current.is_rollback() &&
           std::ranges::all_of(app.pools, is_empty);
}

} // namespace

std::vector<Order> plan(Ref<Host> state, const Capacity& capacity, Seconds now) {
    Host& host = edit(state);
    forget_removed(host);
    for (auto& [name, app] : host.apps) {
        advance_rollout(host, app, now);
        advance_watch(host, app, now);
        update_holds(host, app, now);
    }

    std::vector<Order> all_orders;
    std::vector<PoolPlan> plans;
    each_pool(host, [&](App& app, Pool& pool) {
        Orders orders(all_orders, app, pool, now);
        forget_empty_queues(pool, now);
        replace_grown_workers(app, pool, now);
        review_workers(host, app, pool, orders, now);
        send_rules(app, pool, orders, now);
        plans.push_back({app, pool, orders, WorkerGroups(app, pool, now)});
    });
    set_pool_sizes(host, plans, capacity, now);
    for (PoolPlan& each : plans)
        shrink_to_size(each);
    assign_slots(host, plans, now);
    if (!host.stopping)
        start_workers(host, plans, capacity.cores, now);
    return all_orders;
}

Seconds time_to_next_plan(const Host& host, bool has_alerts, Seconds now) {
    bool quiet = !host.stopping;
    each_pool(host, [&](const App& app, const Pool& pool) { quiet = quiet && is_quiet(app, pool); });
    const bool asleep =
        std::ranges::all_of(host.apps, [](const auto& entry) { return is_asleep(entry.second); });
    const Seconds if_quiet = asleep && !has_alerts ? 5 : 1;
    Seconds time = quiet ? if_quiet : 0.1;
    for (const auto& [name, app] : host.apps) {
        if (const auto& at = app.holds.next_change)
            time = std::min(time, std::max(0.001, *at - now));
    }
    return time;
}

bool notice_stall(Ref<Host> host, Seconds due, Seconds now) {
    if (now - due < shortest_stall)
        return false;
    edit(host).stalled_from = due;
    edit(host).stalled_until = now;
    return true;
}

bool request_stop(Ref<Host> state, bool kill_jobs) {
    Host& host = edit(state);
    const bool is_news = !host.stopping || (kill_jobs && !host.stopping_now);
    host.stopping = true;
    host.stopping_now = host.stopping_now || kill_jobs;
    return is_news;
}

} // namespace drover::policy
