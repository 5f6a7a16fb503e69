#include "policy/simulation/world.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/scaling/lanes.hpp"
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
    auto changes = configure(host, config, [](const std::string& directory) { return directory; });
    for (const auto& line : changes.lines)
        say(line);
    read_depth();
    plan();
    return changes;
}

int World::deploy(const std::string& directory, const std::string& app) {
    const int generation = request_deploy(host.apps.at(app), directory, "restart");
    plan();
    return generation;
}

void World::push(const std::string& queue, int count, Seconds length, bool interruptible) {
    for (int i = 0; i < count; ++i)
        queues_[queue].push_back({queue, length, interruptible, now});
    read_depth();
}

void World::set_broker(bool up) {
    broker_up_ = up;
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
    const auto orders = policy::plan(host, {cores, [this] { return free_memory; }}, now);
    note_limits();
    for (const auto& order : orders)
        carry_out(order);
    check_no_gap(orders);
    next_tick_ = now + (is_quiet(host) ? 1 : 0.1);
}

void World::carry_out(const Order& order) {
    const auto& [app, pool, worker] = order.post;
    if (trace) {
        const char* names[] = {"start", "admit", "recall", "wake", "dismiss", "terminate", "kill"};
        say(std::string(names[static_cast<int>(order.kind)]) + " " + std::to_string(worker->id) + " of " +
            pool->config.name + ", lane " + std::to_string(worker->lane) + " " + name_of(worker->dismissed));
    }
    if (order.kind == Kind::start)
        return boot(order);
    const auto p = processes_.at(worker->id);
    if (order.kind == Kind::terminate || order.kind == Kind::kill)
        return signal(p, order);
    recalls += order.kind == Kind::recall ? 1 : 0;
    Process::Message message{order.kind};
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
        std::map<std::string, int> reading;
        for (const auto& [name, jobs] : queues_)
            reading[name] = static_cast<int>(jobs.size());
        // The answer is already old when it arrives.
        agenda_.emplace(now + latency,
                        [this, reading = std::move(reading), up = broker_up_ && depth_readable] {
                            each_pool(host, [&](App& app, Pool& pool) {
                                if (pool.boot_time > 0)
                                    up ? report_depth(app, pool, reading) : depth_lost(pool);
                            });
                            plan();
                        });
    });
}

void World::report_depth(App& app, Pool& pool, std::map<std::string, int> reading) const {
    for (const auto& [name, jobs] : reading) {
        if (jobs > 0)
            queue_found(app, pool, name, now);
    }
    for (const auto& entry : pool.queues)
        depth_read(pool, entry.first, reading[entry.first]);
}

void World::report(const ProcessPtr& p, const char* name, std::function<bool()> apply) {
    p->last_report = std::max(p->last_report, now + uniform(latency / 10, latency));
    agenda_.emplace(p->last_report, [this, p, name, apply = std::move(apply)] {
        if (trace)
            say("  " + std::to_string(p->post.worker->id) + " reports " + name);
        require(apply(), "an honest report is accepted");
        if (pick(0, 9) > 0)
            plan();
        else
            next_tick_ = std::min(next_tick_, now + 0.02);
    });
}

void World::boot(const Order& order) {
    const auto& [app, pool, worker] = order.post;
    const auto p = processes_[worker->id] = std::make_shared<Process>();
    const bool proves = app->candidate && app->candidate->id == worker->generation;
    p->post = order.post;
    p->directory = (proves ? *app->candidate : app->current).launch.directory;
    p->work = pool->config.work;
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
    if (broken.contains(p->directory))
        return end(p, false);
    report(p, "ready", [this, p] {
        if (p->post.pool->depth == Depth::pending)
            read_depth();
        return worker_ready(host, p->post, p->memory, now);
    });
    gate(p);
}

void World::leave_lane(const ProcessPtr& p, Reason spent) {
    if (std::exchange(p->admitted, false))
        report(p, "waiting", [this, p, spent] { return worker_waiting(p->post, spent, now); });
}

void World::gate(const ProcessPtr& p) {
    ++p->timer;
    for (const auto& message : std::exchange(p->inbox, {})) {
        if (message.kind == Kind::admit) {
            p->admitted = true;
            p->terms = message;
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

void World::pop(const ProcessPtr& p) {
    const auto& names = p->terms.queues;
    const auto name = std::ranges::find_if(
        names, [&](const auto& queue) { return waiting(queue) > 0 && !paused.contains(queue); });
    if (name == names.end() || !broker_up_ || maintenance) {
        report(p, "idle", [this, p, is_down = maintenance] {
            maintenance_seen(*p->post.pool, is_down);
            pauses_seen(*p->post.pool, paused);
            const int lane = p->post.worker->lane;
            if (lane >= 0 && p->post.pool->lanes[static_cast<std::size_t>(lane)].waiting > 0)
                read_depth();
            return worker_idle(p->post, now);
        });
        p->state = Process::State::sleeping;
        return after(p, p->inbox.empty() ? p->work.sleep : 0, &World::gate);
    }
    p->job = queues_[*name].front();
    queues_[*name].pop_front();
    p->job.started = now;
    p->job.worker = p->post.worker->id;
    p->job.generation = p->post.worker->generation;
    p->state = Process::State::working;
    started.push_back(p->job);
    check_start(*p);
    report(p, "started", [this, p, job = p->job] {
        read_depth();
        return job_started(p->post, {"1", "Job", job.queue, 1, p->work.timeout, job.interruptible, now});
    });
    after(p, p->job.length, &World::finish);
}

void World::finish(const ProcessPtr& p) {
    p->state = Process::State::at_gate;
    ++finished;
    ++p->jobs;
    p->memory += leak_per_job;
    report(p, "finished",
           [this, p, memory = p->memory] { return job_finished(p->post, "done", memory, now); });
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
        processes_.erase(p->post.worker->id);
        worker_gone(host, p->post, exit_reason(*p->post.worker, Reason::none, clean), "it broke", now);
        return true;
    });
}

} // namespace drover::test
