#include "schedule/run_starter.hpp"

#include <csignal>

#include "bridge/command.hpp"
#include "config/app_user.hpp"

namespace drover::schedule {

RunStarter::RunStarter(os::Ticker& ticker, os::Reaper& reaper, const bridge::RuntimeDirectory& runtime,
                       bridge::ChannelRegistry& channels, workers::Templates& templates,
                       OnAttached on_attached)
    : ticker_(ticker), reaper_(reaper), runtime_(runtime), channels_(channels), templates_(templates),
      on_attached_(std::move(on_attached)) {}

void RunStarter::start(RunProcess& run, const policy::App& app, const policy::Generation& generation) {
    // With no pool, no worker has made this check.
    if (app.pools.empty() && !app.config.names_user) {
        if (const auto objection = config::release_owner_error(run.release, run.user); !objection.empty())
            return process_ended(run, "was not started: " + objection);
    }
    run.launch = generation.launch;
    run.arguments = bridge::common_environment_option(app);
    run.arguments.insert(run.arguments.begin(), "schedule");
    run.awaited = channels_.await(run.token, run.user.uid,
                                  [this, &run](const auto& incoming) { return attach(run, incoming); });
    try {
        open_files(run, {});
        if (templates_.is_ready_for_run(run.app, generation.id))
            run.template_token = templates_.fork(
                run.app, generation, {run.token, run.arguments, [this, &run] { start_plain(run); }});
    } catch (const std::system_error& error) {
        return process_ended(run, std::string("was not started: cannot ") + error.what());
    }
    if (run.template_token.empty())
        start_plain(run);
}

void RunStarter::start_plain(RunProcess& run) {
    run.template_token.clear();
    try {
        const auto output = runtime_.open_output_for_worker(run.token);
        auto command = bridge::worker_command(run.launch, runtime_.bridge_script(), run.token, run.arguments);
        command.output = output.get();
        run.child = std::make_unique<os::Child>(reaper_, command, child_options(run));
        run.process = os::find_process(run.child->pid()).value_or(os::Process{run.child->pid()});
    } catch (const std::system_error& error) {
        process_ended(run, std::string("was not started: cannot ") + error.what());
    }
}

bool RunStarter::attach(RunProcess& run, const bridge::IncomingChannel& incoming) {
    const pid_t php = incoming.peer.pid;
    const bool awaits_fork = !run.template_token.empty();
    if (!incoming.is_as_awaited(run.user.uid, awaits_fork))
        return false;
    if (awaits_fork) {
        const auto process = templates_.accept_fork(run.template_token, run.token, php);
        if (!process)
            return false;
        run.process = *process;
        run.child = std::make_unique<os::Child>(reaper_, php, child_options(run));
    }
    run.awaited.reset();
    run.lines.set_pid(run.process.pid);
    run.channel = incoming.take();
    run.channel->on_ready([] {});
    run.channel->pause(true);
    on_attached_(run);
    return true;
}

void RunStarter::adopt(RunProcess& run, os::Fd output) {
    run.lines.set_pid(run.process.pid);
    if (run.is_child && !run.exit)
        run.child = std::make_unique<os::Child>(reaper_, run.process.pid, child_options(run));
    open_files(run, std::move(output));
}

void RunStarter::open_files(RunProcess& run, os::Fd output) {
    if (!output)
        output = runtime_.open_output(run.token, run.user);
    run.report = runtime_.open_report(run.token, run.user);
    const auto on_output = [&run](pid_t, std::string_view bytes) { run.lines.add(bytes); };
    run.output = std::make_unique<os::OutputReader>(reaper_.loop(), std::move(output), on_output);
}

os::Child::Options RunStarter::child_options(RunProcess& run) {
    const auto on_exit = [this, &run](const os::Exit& exit) {
        if (exit.signal())
            templates_.replace(run.template_token, workers::Templates::Fault::locked);
        process_ended(run, exit.signal() ? "was " + exit.describe() : exit.failure());
    };
    return {.on_exit = on_exit, .on_destroy = os::Child::OnDestroy::leave_running};
}

void RunStarter::process_ended(RunProcess& run, const std::string& failure) {
    run.awaited.reset();
    templates_.forget_request(run.template_token, run.token);
    run.exit = failure;
    ticker_.tick_now();
}

} // namespace drover::schedule
