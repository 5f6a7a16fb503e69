#include "policy/simulation/world.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "base/text.hpp"
#include "policy/deploy/restart_stamp.hpp"
#include "policy/holds/outcomes.hpp"
#include "policy/holds/permits.hpp"
#include "policy/scaling/balance.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/workers/exits.hpp"
#include "policy/workers/limits.hpp"
#include "policy/workers/reports.hpp"

namespace drover::test {

using namespace policy;
using Kind = Order::Kind;

config::Pool pool_of(const std::string& queues, int min_workers, int max_workers, const std::string& name) {
    config::Pool pool;
    pool.name = name;
    pool.min_workers = min_workers;
    pool.max_workers = max_workers;
    for (const auto& queue : split(queues, ','))
        pool.queues.push_back({queue});
    return pool;
}

config::Config host_of(std::vector<config::Pool> pools, int max_workers) {
    config::Config config;
    config.max_workers = max_workers;
    auto& app = config.apps.emplace_back();
    app.name = "shop";
    app.launch.directory = "/v1";
    app.pools = std::move(pools);
    return config;
}

World::World(unsigned seed) : random_(seed) {}

// The standard distributions differ between libraries, and a seed must replay anywhere.
double World::uniform(double least, double most) {
    return least + (most - least) * static_cast<double>(random_()) / 4294967296.0;
}

int World::pick(int least, int most) {
    return least + static_cast<int>(uniform(0, most - least + 1));
}

void World::say(const std::string& text) const {
    if (trace)
        std::printf("%.4f %s\n", now, text.c_str());
}

Changes World::load(const config::Config& config) {
    auto changes = configure(host, config, resolver());
    for (const auto& line : changes.lines)
        say(line);
    read_depth();
    plan();
    return changes;
}

int World::deploy(const std::string& directory, const std::string& app) {
    const int generation = request_deploy(host.apps.at(app), directory, DeployCause::restart);
    plan();
    return generation;
}

void World::queue_restart() {
    stamp_ = std::to_string(now);
}

void World::push(const std::string& queue, int count, Seconds length, bool interruptible) {
    for (int i = 0; i < count; ++i)
        queues_[queue].push_back({.queue = queue,
                                  .length = length,
                                  .interruptible = interruptible,
                                  .pushed = now,
                                  .number = ++pushed});
    if (announces_jobs && broker_up_) {
        each_pool(host, [&](App& app, Pool& pool) {
            for (const Order& order : wake_for_announced_job({app, pool}, queue, now))
                carry_out(order);
        });
    }
    read_depth();
}

void World::set_broker(bool up) {
    broker_up_ = up;
    ++broker_connections_;
    broker_changed_at_ = now;
    read_depth();
}

void World::crash(WorkerId id) {
    end(processes_.at(id), false);
}

int World::waiting(const std::string& queue) const {
    const auto found = queues_.find(queue);
    return found == queues_.end() ? 0 : static_cast<int>(found->second.size());
}

int World::running(const std::string& queue) const {
    return static_cast<int>(std::ranges::count_if(processes_, [&](const auto& entry) {
        return entry.second->state == Process::State::working &&
               (queue.empty() || entry.second->job.queue == queue);
    }));
}

std::vector<WorkerId> World::workers() const {
    std::vector<WorkerId> ids;
    ids.reserve(processes_.size());
    for (const auto& entry : processes_)
        ids.push_back(entry.first);
    return ids;
}

int World::logged(const std::string& text) const {
    return static_cast<int>(std::ranges::count_if(
        host.events, [&](const auto& event) { return event.text.find(text) != std::string::npos; }));
}

void World::step(Seconds until) {
    const Seconds next = agenda_.empty() ? until : agenda_.begin()->first;
    now = std::max(now, std::min({next, next_tick_, until}));
    if (!agenda_.empty() && next <= now)
        agenda_.extract(agenda_.begin()).mapped()();
    else if (next_tick_ <= now)
        plan();
}

void World::run(Seconds span) {
    run_until([] { return false; }, span);
}

bool World::run_until(const std::function<bool()>& done, Seconds limit) {
    const Seconds until = now + limit;
    for (int steps = 0; now < until && !done(); ++steps) {
        require(steps < 2'000'000, "time moves on");
        step(until);
    }
    return done();
}

void World::plan() {
    renew_reservations();
    follow_link();
    const bool holds_starts = upgrade_ && upgrade_->holds_starts(host, false, now);
    const auto orders = policy::plan(host, {holds_starts ? 0 : cores, [this] { return free_memory; }}, now);
    note_limits();
    note_holds();
    review_templates();
    for (const auto& order : orders)
        carry_out(order);
    check_no_gap(orders);
    check_reservations();
    check_templates();
    advance_upgrade();
    next_tick_ = now + std::min(1.0, time_to_next_plan(host, false, now));
}

void World::carry_out(const Order& order) {
    const auto& [app, pool, worker] = order.worker;
    if (trace) {
        const char* names[] = {"start", "admit", "recall", "wake", "rules", "dismiss", "terminate", "kill"};
        say(std::string(names[static_cast<int>(order.kind)]) + " " + std::to_string(worker->id) + " of " +
            pool->config.name + ", lane " + std::to_string(worker->lane) + " " + name_of(worker->dismissed));
    }
    if (order.kind == Kind::start)
        return boot(order);
    const auto p = processes_.at(worker->id);
    if (order.kind == Kind::terminate || order.kind == Kind::kill)
        return signal(p, order);
    recalls += order.kind == Kind::recall ? 1 : 0;
    Process::Message message{.kind = order.kind, .rules = app->holds.rules};
    if (order.kind == Kind::admit)
        message = {order.kind, split(pool->lanes.at(static_cast<std::size_t>(worker->lane)).config.name, ','),
                   job_limit(*pool, *worker), pool->config.memory};
    p->last_order = std::max(p->last_order, now + uniform(latency / 10, latency));
    agenda_.emplace(p->last_order, [this, p, message] {
        p->inbox.push_back(message);
        if (p->state == Process::State::at_gate || p->state == Process::State::sleeping)
            gate(p);
    });
}

void World::signal(const ProcessPtr& p, const Order& order) {
    if (p->state != Process::State::working)
        return end(p, false);
    check_signal(*p, order);
    ++signalled_jobs;
    if (order.kind == Kind::terminate)
        return after(p, 0.01, &World::finish);
    p->job.length = std::min(p->job.length, 1.0); // so that its next attempt can end
    end(p, false);
}

void World::read_depth() {
    if (std::exchange(depth_due_, true))
        return;
    agenda_.emplace(now + latency, [this] {
        depth_due_ = false;
        each_pool(host, [](App&, Pool& pool) {
            for (const auto& entry : pool.queues)
                depth_asked(pool, entry.first);
        });
        // The answer is already old when it arrives.
        agenda_.emplace(now + latency,
                        [this, readings = look_at_queues(), up = broker_up_ && depth_readable] {
                            each_pool(host, [&](App& app, Pool& pool) {
                                if (pool.boot_time > 0)
                                    up ? report_depth(app, pool, readings) : depth_lost(pool);
                            });
                            plan();
                        });
    });
}

void World::report_depth(App& app, Pool& pool, std::map<std::string, DepthReading> readings) const {
    for (const auto& [name, reading] : readings) {
        if (reading.has_jobs())
            queue_found({app, pool}, name, now);
    }
    for (const auto& entry : pool.queues)
        depth_read(pool, entry.first, readings[entry.first], now);
}

void World::report(const ProcessPtr& p, const char* name, std::function<bool()> apply) {
    p->last_report = std::max(p->last_report, now + uniform(latency / 10, latency));
    agenda_.emplace(p->last_report, [this, p, name, apply = std::move(apply)] {
        if (trace)
            say("  " + std::to_string(p->ref.worker->id) + " reports " + name);
        require(apply(), "an honest report is accepted");
        if (pick(0, 9) > 0)
            plan();
        else
            next_tick_ = std::min(next_tick_, now + 0.02);
    });
}

void World::boot(const Order& order) {
    const auto& [app, pool, worker] = order.worker;
    const auto p = processes_[worker->id] = std::make_shared<Process>();
    p->ref = order.worker;
    p->directory = app->generation_of(*worker).launch.directory;
    p->work = pool->config.work;
    templates.try_emplace(worker->generation,
                          TemplateState{app->config.name, worker->generation, p->directory, now, now});
    boots.push_back(now);
    after(p, boot_time * uniform(0.9, 1.1), &World::booted);
}

void World::after(const ProcessPtr& p, Seconds delay, void (World::*next)(const ProcessPtr&)) {
    agenda_.emplace(now + delay, [this, p, next, timer = ++p->timer] {
        if (p->timer == timer)
            (this->*next)(p);
    });
}

void World::booted(const ProcessPtr& p) {
    if (broken.contains(p->directory) || deleted.contains(p->directory))
        return end(p, false);
    p->stamp = stamp_;
    report(p, "ready", [this, p, stamp = stamp_] {
        if (p->ref.pool->depth == Depth::pending)
            read_depth();
        const bool is_accepted = worker_ready(host, p->ref, p->memory, now);
        hold_support_known(p->ref, hold_support);
        stamp_seen_at_boot(p->ref, stamp, 0, resolver());
        return is_accepted;
    });
    gate(p);
}

void World::leave_lane(const ProcessPtr& p, Reason spent) {
    if (std::exchange(p->admitted, false))
        report(p, "standby", [this, p, spent] { return worker_on_standby(p->ref, spent, now); });
}

void World::gate(const ProcessPtr& p) {
    ++p->timer;
    for (const auto& message : std::exchange(p->inbox, {})) {
        if (message.kind == Kind::admit) {
            p->admitted = true;
            p->terms = message;
        } else if (message.kind == Kind::send_rules) {
            p->rules = message.rules;
        } else if (message.kind != Kind::wake) {
            leave_lane(p, Reason::none);
        }
        if (message.kind == Kind::dismiss)
            return end(p, true);
    }
    p->state = p->admitted ? Process::State::popping : Process::State::at_gate;
    if (p->admitted)
        after(p, uniform(latency / 10, latency), &World::pop);
}

void World::look_at_stamp(const ProcessPtr& p) {
    if (std::exchange(p->stamp, stamp_) == stamp_)
        return;
    report(p, "stamp", [this, p, stamp = stamp_] {
        stamp_seen(p->ref, stamp, 0, resolver());
        return true;
    });
}

void World::pop(const ProcessPtr& p) {
    look_at_stamp(p);
    const bool asks_for_failure = std::exchange(p->last_job_failed, false) && p->rules.asks_after_failure;
    if (maintenance)
        report_idle(p);
    else if (p->rules.asks_before_each_pop() || asks_for_failure)
        ask(p);
    else
        pop_with_permit(p, {});
}

void World::report_idle(const ProcessPtr& p) {
    report(p, "idle", [this, p, is_down = maintenance] {
        maintenance_seen(p->ref.pool, is_down);
        pauses_seen(p->ref.pool, paused);
        const int lane = p->ref.worker->lane;
        if (lane >= 0 && p->ref.pool->lanes[static_cast<std::size_t>(lane)].waiting > 0)
            read_depth();
        return worker_idle(p->ref, now);
    });
    p->state = Process::State::sleeping;
    after(p, p->inbox.empty() ? p->work.sleep : 0, &World::gate);
}

void World::start_job(const ProcessPtr& p, const ModelJob& job) {
    p->job = job;
    ++p->job.attempts;
    p->job.release = p->directory;
    p->job.started = now;
    p->reserved_until = std::floor(now) + retry_after;
    p->renewals = {};
    p->job.worker = p->ref.worker->id;
    p->job.generation = p->ref.worker->generation;
    p->state = Process::State::working;
    check_holds(*p);
    started.push_back(p->job);
    check_start(*p);
    report(p, "started", [this, p, job] {
        read_depth();
        return job_started(p->ref, {.id = std::to_string(job.number),
                                    .name = job.job_class,
                                    .queue = job.queue,
                                    .attempt = 1,
                                    .timeout = p->work.timeout,
                                    .interruptible = job.interruptible,
                                    .started = now,
                                    .was_held = job.was_held});
    });
    after(p, p->job.length, &World::finish);
}

void World::trim_later(const ProcessPtr& p) {
    if (!after_jobs)
        return;
    agenda_.emplace(now + 1, [this, p, jobs = p->jobs, memory = *after_jobs] {
        if (p->jobs == jobs && p->state == Process::State::sleeping)
            report(p, "trimmed", [this, p, memory] { return memory_trimmed(p->ref, memory, now); });
    });
}

void World::finish(const ProcessPtr& p) {
    p->state = Process::State::at_gate;
    ++finished;
    ++p->jobs;
    p->memory += leak_per_job;
    trim_later(p);
    p->last_job_failed = fails(p->job);
    failed += p->last_job_failed ? 1 : 0;
    report(p, "finished", [this, p, memory = p->memory, has_failed = p->last_job_failed] {
        const bool is_accepted =
            job_finished(p->ref, has_failed ? JobOutcome::failed : JobOutcome::done, memory, now);
        attempt_ended(host, p->ref,
                      {has_failed ? Ending::failed : Ending::passed, has_failed ? "declined" : "", now});
        return is_accepted;
    });
    if (p->terms.memory_limit > 0 && p->memory >= p->terms.memory_limit)
        leave_lane(p, Reason::memory);
    else if (p->terms.job_limit > 0 && p->jobs >= p->terms.job_limit)
        leave_lane(p, Reason::max_jobs);
    gate(p);
}

void World::end(const ProcessPtr& p, bool clean) {
    const auto was = std::exchange(p->state, Process::State::ended);
    if (was == Process::State::ended)
        return;
    ++p->timer;
    if (was == Process::State::working) {
        queues_[p->job.queue].push_front(p->job);
        read_depth();
    }
    report(p, "gone", [this, p, clean] {
        processes_.erase(p->ref.worker->id);
        worker_gone(host, p->ref, exit_reason(*p->ref.worker, Reason::none, clean), "it broke", now);
        return true;
    });
}

} // namespace drover::test
