// What the modelled world checks at every step. It judges by what the workers really do, not by what the
// policy believes.

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/holds/pauses.hpp"
#include "policy/simulation/world.hpp"

namespace drover::test {

using namespace policy;

void World::require(bool holds, const char* promise) const {
    if (!holds)
        throw std::logic_error("at " + std::to_string(now) + " this broke: " + promise);
}

void World::note_limits() {
    const auto note = [&](const std::string& name, int limit) {
        Cap& cap = caps_.try_emplace(name, Cap{limit}).first->second;
        cap = {limit, limit < cap.limit ? now : cap.lowered_at};
    };
    note("", host.max_workers);
    each_pool(host, [&](const App&, const Pool& pool) {
        note("/" + pool.config.name, pool.config.max_workers);
        for (const auto& queue : pool.config.queues)
            note(queue.name, queue.max_workers);
    });
    for (const auto& [name, app] : host.apps) {
        if (app.removed)
            restarted_.erase(name);
        else if (old_workers(app, app.current.id, false) == 0)
            restarted_[name] = app.current.id;
    }
}

void World::check_start(const Process& p) const {
    const auto check_cap = [&](const std::string& name, const auto& shares_it, const char* promise) {
        // Jobs that began before a lowered cap could reach their workers do not count against it.
        const Cap cap = caps_.contains(name) ? caps_.at(name) : Cap{};
        const auto jobs = std::ranges::count_if(processes_, [&](const auto& entry) {
            const Process& other = *entry.second;
            return other.state == Process::State::working && shares_it(other) &&
                   other.job.started > cap.lowered_at + 4 * latency;
        });
        require(jobs <= cap.limit, promise);
    };
    check_cap(
        "", [](const Process&) { return true; }, "the host's max_workers holds");
    check_cap(
        "/" + p.ref.pool->config.name, [&](const Process& o) { return &*o.ref.pool == &*p.ref.pool; },
        "a pool's max_workers holds");
    check_cap(
        caps_.contains(p.job.queue) ? p.job.queue : p.job.queue.substr(0, p.job.queue.size() - 1) + "*",
        [&](const Process& o) { return o.job.queue == p.job.queue; }, "a queue's max_workers holds");

    const auto restarted = restarted_.find(p.ref.app->config.name);
    require(restarted == restarted_.end() || p.job.generation >= restarted->second,
            "no old code runs once restart has returned");
    require(p.job.generation <= p.ref.app->current.id, "an unproved release runs no job");
}

void World::note_holds() {
    if (host.apps.contains("shop") && have_pauses_taken_effect(app()))
        holds_in_effect_ = app().holds.pauses;
}

void World::check_holds(const Process& p) const {
    const ModelJob& job = p.job;
    const auto& [app, pool, worker] = p.ref;
    const bool holds_classes = hold_support == HoldSupport::classes;
    require(!is_paused({.pauses = holds_in_effect_},
                       {pool->config.name, job.queue, holds_classes ? job.job_class : ""}),
            "no paused job starts once pause has returned");

    const auto check_rate = [&](const config::Rate& rate, const auto& shares_it, const char* promise) {
        int starts = 1;
        for (auto other = started.rbegin(); other != started.rend() && other->started > now - rate.period;
             ++other)
            starts += shares_it(*other) ? 1 : 0;
        require(rate.jobs == 0 || starts <= rate.jobs, promise);
    };
    if (const auto queue = pool->queues.find(job.queue); queue != pool->queues.end())
        check_rate(
            queue->second.rate, [&](const ModelJob& other) { return other.queue == job.queue; },
            "a queue's rate holds");
    for (const auto& rule : app->config.jobs) {
        if (!holds_classes || !matches(rule.pattern, job.job_class))
            continue;
        const auto shares_it = [&](const ModelJob& other) { return matches(rule.pattern, other.job_class); };
        check_rate(rule.rate, shares_it, "a class's rate holds");
        const auto at_once = std::ranges::count_if(processes_, [&](const auto& entry) {
            return entry.second->state == Process::State::working && shares_it(entry.second->job);
        });
        require(rule.max_running == 0 || at_once <= rule.max_running, "max_running holds");
    }
}

void World::check_signal(const Process& p, const Order& order) const {
    const auto& [app, pool, worker] = p.ref;
    const bool waited_for = host.stopping || pool->removed || worker->generation < app->current.id ||
                            worker->revision != pool->revision;
    const bool hung = p.work.timeout > 0 && now - p.job.started > p.work.timeout + pool->config.kill_grace;
    const bool allowed = order.kind == Order::Kind::terminate
                             ? p.job.interruptible && waited_for
                             : hung || host.stopping_now ||
                                   (pool->config.stop_timeout > 0 && worker->drain_began != long_ago &&
                                    now - worker->drain_began >= pool->config.stop_timeout);
    require(allowed, "a running job is left alone");
}

void World::check_no_gap(const std::vector<Order>& orders) const {
    for (const auto& order : orders) {
        const Pool& pool = *order.worker.pool;
        const int current = order.worker.app->current.id;
        if (order.kind != Order::Kind::dismiss || order.worker.worker->dismissed != Reason::deploy ||
            order.worker.worker->generation > current)
            continue;
        // The workers of a release that is given up leave at once.
        const App& app = *order.worker.app;
        if (app.current.cause == DeployCause::rollback || is_condemned(app, *order.worker.worker))
            continue;
        const auto ready = std::ranges::count_if(pool.workers, [&](const auto& entry) {
            const Worker& worker = entry.second;
            const bool just_hung =
                worker.killed != Reason::none && worker.killed_at == now; // not the deploy's doing
            return worker.phase != Phase::booting && (!worker.leaving() || just_hung) &&
                   worker.generation <= current;
        });
        require(ready >= pool.size, "new workers are ready before old ones leave");
    }
}

void World::check_reservations() const {
    for (const auto& [id, p] : processes_) {
        const bool was_out_of_reach = !broker_up_ || broker_changed_at_ > p->reserved_until - retry_after;
        require(p->state != Process::State::working || was_out_of_reach || p->reserved_until > now,
                "a running job stays reserved");
    }
}

void World::check_templates() const {
    require(templates.size() <= 2, "only the current release and the one on trial have a template");
    require(!host.stopping || templates.empty(), "a stop ends the templates");
}

} // namespace drover::test
