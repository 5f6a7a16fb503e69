// Starting workers, and passing orders to them.

#include "workers/supervisor.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include "bridge/command.hpp"
#include "config/app_user.hpp"
#include "os/clock.hpp"
#include "os/processes/cgroup.hpp"
#include "os/users.hpp"
#include "policy/configure.hpp"
#include "policy/workers/limits.hpp"
#include "policy/workers/reports.hpp"

namespace drover::master {
namespace {

using Kind = policy::Order::Kind;

const policy::Generation& generation_of(policy::Post post) {
    const auto& candidate = post.app->candidate;
    return candidate && candidate->id == post.worker->generation ? *candidate : post.app->current;
}

std::string admission(policy::Post post) {
    const auto& [app, pool, worker] = post;
    return bridge::admit_order(pool->lanes.at(static_cast<std::size_t>(worker->lane)).config.name,
                               worker->spent ? 0 : policy::job_limit(*pool, *worker), pool->config,
                               app->config.launch.directory);
}

} // namespace

Crew::Crew(Context& context, Brokers& brokers)
    : context_(context), brokers_(brokers),
      templates_(context, {[this](const std::string& token) { start_plain(*by_token_.at(token)); },
                           [this](pid_t writer) -> Lines* {
                               const auto found =
                                   children_.find(children_.contains(writer) ? writer : getsid(writer));
                               return found == children_.end() ? nullptr : &found->second->lines;
                           }}),
      hearing_(context, brokers, templates_), reservations_(context) {
    if (const auto& own = context.machine.cgroup(); !own.empty() && os::is_delegated(own))
        cgroups_ = own;
}

void Crew::carry_out(const std::vector<policy::Order>& orders) {
    for (const auto& order : orders) {
        if (order.kind == Kind::start) {
            start(order.post);
            continue;
        }
        WorkerProcess& worker = workers_.at(order.post.worker->id);
        if (worker.why_killed.empty())
            worker.why_killed = order.why;
        if (order.kind == Kind::terminate || order.kind == Kind::kill)
            send_signal(worker, order.kind == Kind::kill ? SIGKILL : SIGTERM);
        else if (worker.channel && order.kind == Kind::admit)
            worker.channel->send(admission(order.post));
        else if (worker.channel && order.kind == Kind::dismiss)
            worker.channel->send(bridge::leave_order(order.post.worker->dismissed));
        else if (worker.channel)
            worker.channel->send(bridge::plain_order(order.kind == Kind::recall ? "recall" : "wake"));
    }
    // A worker that proved a release was ready before that release was current, and gets an order once it is.
    for (const auto& order : orders) {
        if ((order.kind == Kind::admit || order.kind == Kind::dismiss) && order.post.worker->jobs == 0)
            brokers_.learn(order.post, workers_.at(order.post.worker->id).broker);
    }
}

WorkerProcess& Crew::add(const WorkerFacts& facts, policy::Post post) {
    WorkerProcess& worker = workers_.try_emplace(post.worker->id, facts, post, context_.log).first->second;
    by_token_[worker.token] = &worker;
    return worker;
}

void Crew::open_files(WorkerProcess& worker, os::Fd output) {
    if (!output)
        output = context_.runtime.open_output(worker.token, worker.user);
    worker.record = context_.runtime.open_record(worker.token, worker.user);
    worker.output = std::make_unique<Output>(context_.loop, std::move(output),
                                             [&worker](pid_t, auto bytes) { worker.lines.add(bytes); });
}

void Crew::start(policy::Post post) {
    const auto& generation = generation_of(post);
    WorkerProcess& worker = add({make_token(), generation.launch.user, generation.launch.directory}, post);
    if (!post.app->config.names_user && generation.id != post.app->current.id) {
        const auto objection = config::objection_to_release(worker.release, worker.user);
        if (!objection.empty())
            return ended(worker, {os::now(), objection});
    }
    try {
        // The last ones are left to commands, Redis and /proc.
        os::require_spare_descriptors(context_.runtime.lock(), "start a worker", 16);
        open_files(worker);
        os::check(ftruncate(worker.record.get(), bridge::unkept_record_size), "create its record");
        worker.template_token =
            templates_.fork(*post.app, generation, worker.token, bridge::worker_arguments(post.pool->config));
    } catch (const std::system_error& error) {
        return fail_start(worker, error);
    }
    if (worker.template_token.empty())
        start_plain(worker);
}

void Crew::start_plain(WorkerProcess& worker) {
    worker.template_token.clear();
    const auto& generation = generation_of(worker.post);
    // Its generation was refused or replaced while it waited for its fork, and the next plan dismisses it.
    if (generation.id != worker.post.worker->generation || context_.host.stopping)
        return;
    try {
        const auto output = context_.runtime.open_output_for_worker(worker.token);
        auto command =
            bridge::worker_command(generation.launch, context_.runtime.bridge_script(), worker.token,
                                   bridge::worker_arguments(worker.post.pool->config));
        command.output = output.get();
        const pid_t pid = os::spawn(command);
        set_process(worker, os::find_process(pid).value_or(os::Process{pid}));
    } catch (const std::system_error& error) {
        fail_start(worker, error);
    }
}

void Crew::fail_start(WorkerProcess& worker, const std::system_error& error) {
    ended(worker, {os::now(), fmt::format("cannot {}", error.what())});
}

void Crew::set_process(WorkerProcess& worker, const os::Process& process) {
    worker.process = process;
    worker.post.worker->pid = process.pid;
    worker.lines.set_pid(process.pid);
    if (worker.is_child)
        children_[process.pid] = &worker;
}

bool Crew::attach(control::Server& server, const control::Caller& caller, const control::Request& request) {
    if (templates_.awaits(request.target, caller.peer.uid)) {
        templates_.attach(request.target, server.take(caller));
        return true;
    }
    const auto found = by_token_.find(request.target);
    if (found == by_token_.end())
        return false;
    WorkerProcess& worker = *found->second;
    if (worker.attached || worker.end || worker.user.uid != caller.peer.uid ||
        request.forked == worker.template_token.empty())
        return false;
    // The caller may have gone since it connected, and its pid be another user's by now.
    if (os::user_of(caller.peer.pid).value_or(worker.user.uid) != worker.user.uid)
        return false;
    if (request.forked) {
        const auto process = os::find_process(caller.peer.pid);
        if (!process || process->parent != getpid() || children_.contains(process->pid))
            return false;
        templates_.settle(worker.template_token, worker.token);
        set_process(worker, *process);
    }
    worker.attached = true;
    settle_in(worker, caller.peer.pid);
    connect(worker, server.take(caller));
    worker.channel->send(bridge::plain_order("attached"));
    return true;
}

/// `php` is the worker's own process, unless a wrapper script stands between.
void Crew::settle_in(WorkerProcess& worker, pid_t php) {
    const auto& [app, pool, state] = worker.post;
    // A worker lowers its own priority, which needs no right. Only the master can raise it.
    if (const int nice = pool->config.work.nice;
        nice < 0 && setpriority(PRIO_PROCESS, static_cast<id_t>(php), nice) != 0)
        context_.note(Level::warning, worker.post,
                      fmt::format("cannot set nice to {}: {}", nice, std::strerror(errno)));
    worker.session_nice = pool->config.work.nice != 0 ? pool->config.work.nice : getpriority(PRIO_PROCESS, 0);
    if (const auto cgroup = cgroups_ + "/worker-" + worker.token;
        !cgroups_.empty() && os::enter_cgroup(cgroup, php))
        worker.cgroup = cgroup;
    try {
        context_.runtime.enrol({worker.token, app->config.name, pool->config.name, worker.release,
                                worker.user.uid, worker.user.gid, worker.process.pid, worker.process.started,
                                worker.cgroup},
                               RuntimeDirectory::Kind::worker);
    } catch (const std::system_error& error) {
        context_.note(Level::warning, worker.post,
                      "a later master could not find this worker: " + error.code().message());
    }
}

void Crew::connect(WorkerProcess& worker, std::unique_ptr<os::Stream> stream) {
    worker.channel = std::make_unique<Channel>(
        context_.loop, std::move(stream),
        [this, &worker](auto& message) { return hearing_.hear(worker, message); },
        [this, &worker](const std::string& fault) {
            worker.channel.reset();
            worker.channel_closed = os::now();
            context_.plan_soon();
            if (fault.empty())
                return;
            context_.note(Level::error, worker.post, fault + ", so it is cut off and leaves after its job");
            detach(worker);
        });
}

void Crew::detach(WorkerProcess& worker) {
    worker.detached = true;
    policy::worker_detached(worker.post, os::now());
}

void Crew::send_signal(WorkerProcess& worker, int signal) {
    if (worker.end)
        return;
    if (worker.process.pid == 0)
        return ended(worker, {os::now(), "was never forked", true});
    if (signal == SIGKILL)
        note_subprocesses(worker);
    if (worker.is_child)
        kill(worker.process.pid, signal);
    else
        os::send_signal(worker.process, signal);
}

void Crew::drain_channels() {
    for (auto& [id, worker] : workers_) {
        if (worker.channel)
            worker.channel->drain();
    }
}

void Crew::adopt_survivors() {
    for (const auto& roster : context_.runtime.survivors(RuntimeDirectory::Kind::worker)) {
        const auto post = policy::adopt_survivor(context_.host, roster.app, roster.pool, os::now());
        adopt({.token = roster.token,
               .user = os::account_of(roster.uid, roster.gid),
               .release = roster.release,
               .process = {roster.pid, roster.started},
               .is_child = false,
               .cgroup = roster.cgroup,
               .attached = true,
               .detached = true},
              post, nullptr, {}, "");
        WorkerProcess& worker = workers_.at(post.worker->id);
        hearing_.follow_record(worker);
        if (os::is_running(worker.process))
            context_.note(Level::info, post,
                          "survives from an earlier master" +
                              (worker.is_busy() ? ", and finishes " + describe(post.worker->job) : ""));
        else
            ended(worker, {os::now(), "ended while no master ran", !worker.is_busy(), false, true});
    }
}

void Crew::adopt(const WorkerFacts& facts, policy::Post post, std::unique_ptr<os::Stream> channel,
                 os::Fd output, const std::string& unfinished_line) {
    WorkerProcess& worker = add(facts, post);
    open_files(worker, std::move(output));
    set_process(worker, worker.process);
    worker.lines.add(unfinished_line);
    worker.link = brokers_.link_for(post, worker.broker, worker.release, worker.user);
    if (channel)
        connect(worker, std::move(channel));
    else
        worker.channel_closed = os::now();
}

bool Crew::is_changing() const {
    return std::ranges::any_of(workers_, [](const auto& entry) {
        return entry.second.end || entry.second.post.worker->phase == policy::Phase::booting;
    });
}

} // namespace drover::master
