#include "workers/starter.hpp"

#include <cstring>

#include <fmt/core.h>
#include <sys/resource.h>

#include "bridge/command.hpp"
#include "bridge/protocol/orders.hpp"
#include "bridge/protocol/record.hpp"
#include "config/app_user.hpp"
#include "os/clock.hpp"
#include "os/processes/cgroup.hpp"
#include "policy/workers/reports.hpp"

namespace drover::workers {
namespace {

/// The last descriptors are left to commands, Redis and /proc.
constexpr std::size_t spare_descriptors = 16;

void set_process(WorkerProcess& worker, const os::Process& process) {
    worker.process = process;
    worker.lines.set_pid(process.pid);
    policy::worker_started(worker.ref, process.pid);
}

} // namespace

Starter::Starter(const policy::Host& host, telemetry::EventLog& events, os::Reaper& reaper,
                 const bridge::RuntimeDirectory& runtime, bridge::ChannelRegistry& channels,
                 Templates& templates, MessageHandler& messages, ExitHandler& exits,
                 const std::string& cgroup)
    : host_(host), events_(events), reaper_(reaper), runtime_(runtime), channels_(channels),
      templates_(templates), messages_(messages), exits_(exits) {
    if (!cgroup.empty() && os::is_delegated(cgroup))
        cgroups_ = cgroup;
}

void Starter::start(WorkerProcess& worker) {
    const policy::App& app = *worker.ref.app;
    if (!app.config.names_user && app.is_proving(worker.state())) {
        const auto objection = config::release_owner_error(worker.release, worker.user);
        if (!objection.empty())
            return fail(worker, objection);
    }
    worker.awaited = channels_.await(worker.token, worker.user.uid, [this, &worker](const auto& incoming) {
        return attach(worker, incoming);
    });
    try {
        os::require_spare_descriptors(runtime_.lock(), "start a worker", spare_descriptors);
        open_files(worker, {});
        os::check(ftruncate(worker.record.get(), bridge::unkept_record_size), "create its record");
        const Templates::ForkRequest request{.worker_token = worker.token,
                                             .arguments = bridge::worker_arguments(worker.ref.pool->config),
                                             .on_failure = [this, &worker] { start_plain(worker); }};
        worker.template_token = templates_.fork(app.config.name, app.generation_of(worker.state()), request);
    } catch (const std::system_error& error) {
        return fail(worker, std::string("cannot ") + error.what());
    }
    if (worker.template_token.empty())
        start_plain(worker);
}

void Starter::start_plain(WorkerProcess& worker) {
    worker.template_token.clear();
    const auto& generation = worker.ref.app->generation_of(worker.state());
    // Its generation was refused or replaced while it waited for its fork, and the next plan dismisses it.
    if (generation.id != worker.state().generation || host_.stopping)
        return;
    try {
        const auto output = runtime_.open_output_for_worker(worker.token);
        auto command = bridge::worker_command(generation.launch, runtime_.bridge_script(), worker.token,
                                              bridge::worker_arguments(worker.ref.pool->config));
        command.output = output.get();
        worker.child = std::make_unique<os::Child>(reaper_, command, child_options(worker));
        const pid_t pid = worker.child->pid();
        set_process(worker, os::find_process(pid).value_or(os::Process{pid}));
    } catch (const std::system_error& error) {
        fail(worker, std::string("cannot ") + error.what());
    }
}

void Starter::adopt(WorkerProcess& worker, os::Fd output) {
    open_files(worker, std::move(output));
    take_on(worker, worker.process);
}

void Starter::open_files(WorkerProcess& worker, os::Fd output) {
    if (!output)
        output = runtime_.open_output(worker.token, worker.user);
    worker.record = runtime_.open_record(worker.token, worker.user);
    runtime_.create_details(worker.token, worker.user);
    const auto on_output = [&worker](pid_t, std::string_view bytes) { worker.lines.add(bytes); };
    worker.output = std::make_unique<os::OutputReader>(reaper_.loop(), std::move(output), on_output);
}

void Starter::fail(WorkerProcess& worker, const std::string& why) {
    exits_.process_ended(worker, {.at = os::now(), .how = why});
}

os::Child::Options Starter::child_options(WorkerProcess& worker) {
    return {.on_exit = [this, &worker](const os::Exit& exit) { exits_.child_exited(worker, exit); },
            .on_destroy = os::Child::OnDestroy::leave_running};
}

void Starter::take_on(WorkerProcess& worker, const os::Process& process) {
    set_process(worker, process);
    if (worker.is_child)
        worker.child = std::make_unique<os::Child>(reaper_, process.pid, child_options(worker));
}

bool Starter::attach(WorkerProcess& worker, const bridge::IncomingChannel& incoming) {
    const pid_t php = incoming.peer.pid;
    const bool awaits_fork = !worker.template_token.empty();
    if (!incoming.is_as_awaited(worker.user.uid, awaits_fork))
        return false;
    if (awaits_fork) {
        const auto process = templates_.accept_fork(worker.template_token, worker.token, php);
        if (!process)
            return false;
        take_on(worker, *process);
    }
    worker.awaited.reset();
    worker.attached = true;
    // These act on PHP's own process, which is not the worker's pid if a wrapper script stands between.
    set_priority(worker, php);
    const auto cgroup = cgroups_ + "/worker-" + worker.token;
    if (!cgroups_.empty() && os::enter_cgroup(cgroup, php))
        worker.cgroup = cgroup;
    write_process_file(worker);
    messages_.connect(worker, incoming.take());
    worker.channel->send(bridge::attached_order());
    return true;
}

void Starter::set_priority(WorkerProcess& worker, pid_t php) {
    const int nice = worker.ref.pool->config.work.nice;
    // A worker lowers its own priority, which needs no right. Only the master can raise it.
    if (nice < 0 && setpriority(PRIO_PROCESS, static_cast<id_t>(php), nice) != 0)
        events_.add(Level::warning, worker.ref.origin(),
                    fmt::format("cannot set nice to {}: {}", nice, std::strerror(errno)));
    worker.session_nice = nice != 0 ? nice : getpriority(PRIO_PROCESS, 0);
}

void Starter::write_process_file(const WorkerProcess& worker) {
    const PoolId pool = worker.ref.pool_ref().id();
    try {
        runtime_.write_process_file({.kind = bridge::ProcessFile::Kind::worker,
                                     .token = worker.token,
                                     .app = pool.app,
                                     .pool = pool.pool,
                                     .release = worker.release,
                                     .uid = worker.user.uid,
                                     .gid = worker.user.gid,
                                     .pid = worker.process.pid,
                                     .started = worker.process.started,
                                     .cgroup = worker.cgroup});
    } catch (const std::system_error& error) {
        events_.add(Level::warning, worker.ref.origin(),
                    "if the master restarts, it will not find this worker: " + error.code().message());
    }
}

} // namespace drover::workers
