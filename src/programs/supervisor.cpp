#include "programs/supervisor.hpp"

#include <algorithm>

#include "config/app_user.hpp"
#include "config/environment.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/random.hpp"
#include "programs/command.hpp"
#include "programs/scheduler_processes.hpp"

namespace drover::programs {
namespace {

/// Starts in one plan, so that a large `count` does not hold up the loop.
constexpr int starts_at_once = 20;

void signal_session(const os::Process& leader, int signal) {
    os::send_signal(leader, signal);
    for (const auto& member : os::session_of(leader)) {
        if (member.pid != leader.pid)
            os::send_signal(member, signal);
    }
}

/// With its leader gone, a session's number may since have been another's. The token tells.
bool is_still_there(const os::Process& leader, const std::string& token) {
    const auto has_token = [&](const os::Process& member) {
        return os::initial_variable(member.pid, config::token_variable) == token;
    };
    return os::is_running(leader) || std::ranges::any_of(os::session_of(leader), has_token);
}

} // namespace

Supervisor::Supervisor(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
                       os::Reaper& reaper, const bridge::RuntimeDirectory& runtime)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper), runtime_(runtime) {}

std::vector<std::string> Supervisor::configure(const config::Config& config) {
    return policy::configure_programs(programs_, *host_, config);
}

void Supervisor::start(const std::string& name, bool anew) {
    policy::start_program(programs_.at(name), anew);
}

void Supervisor::stop(const std::string& name) {
    policy::stop_program(programs_.at(name));
}

void Supervisor::review(Seconds now) {
    for (auto next = running_.begin(); next != running_.end();) {
        const auto entry = next++;
        if (is_scheduler(entry->second) ? review_scheduler(entry->second, now) : has_ended(entry->second)) {
            report_end(entry->second, now);
            running_.erase(entry);
        }
    }
    for (const auto& order : policy::plan_programs(programs_, *host_, now, os::unix_time(), starts_at_once)) {
        ticker_.tick_soon();
        carry_out(order);
    }
    if (policy::is_changing(programs_, now))
        ticker_.tick_within(0.1);
}

void Supervisor::carry_out(const policy::ProgramOrder& order) {
    const Place place{order.program, order.instance};
    const config::Program& config = programs_.at(order.program).config;
    switch (order.kind) {
    case policy::ProgramOrder::Kind::start:
        return start_process(place);
    case policy::ProgramOrder::Kind::stop:
        if (config.is_scheduler())
            return signal_scheduler(running_.at(place), config.stop_signal);
        if (config.stop_group)
            return signal_session(running_.at(place).process, config.stop_signal);
        return os::send_signal(running_.at(place).process, config.stop_signal);
    case policy::ProgramOrder::Kind::kill:
        if (config.is_scheduler() && !instance_of(running_.at(place)).only_tasks)
            return signal_scheduler(running_.at(place), SIGKILL);
        running_.at(place).killed = true;
        return signal_session(running_.at(place).process, SIGKILL);
    }
}

void Supervisor::start_process(const Place& place) {
    policy::Program& program = programs_.at(place.first);
    const auto fail = [&](const std::string& why) {
        policy::instance_ended(host_, program, place.second, -1, why, os::now());
    };
    const auto app = policy::find_app(host_, program.app);
    if (app && app->pools.empty()) {
        policy::follow_live_release(app, os::resolve(app->config.launch.directory));
        const auto& launch = app->current.launch;
        const auto objection =
            app->config.names_user ? "" : config::release_owner_error(launch.directory, launch.user);
        if (!objection.empty())
            return fail(objection);
    }
    try {
        spawn(place, app ? &app->current.launch : nullptr);
    } catch (const std::system_error& error) {
        return fail(std::string("cannot ") + error.what());
    }
    announce_start(running_.at(place));
}

void Supervisor::spawn(const Place& place, const config::Launch* app) {
    ProgramInfo info{place.first, place.second, os::random_token(), app ? app->directory : ""};
    auto pipe = os::make_output_pipe();
    auto command = command_of(programs_.at(info.program).config, info.instance, app, info.token);
    command.output = pipe.writer.get();
    // With a reader of its own, it can still print while it stops for a master that has died.
    command.extra = pipe.reader.get();
    // Only the pipe's owner can open /dev/stdout.
    if (command.user->uid != geteuid())
        os::check(fchown(pipe.writer.get(), command.user->uid, command.user->gid), "create its output");
    auto child = std::make_unique<os::Child>(reaper_, command, child_options(place));
    info.process = os::find_process(child->pid()).value_or(os::Process{child->pid()});
    add(info, std::move(pipe.reader), std::move(child));
}

void Supervisor::announce_start(const Running& running) {
    const policy::Program& program = programs_.at(running.program);
    const Origin origin{program.app, program.config.name, running.process.pid};
    try {
        runtime_.write_process_file({.kind = bridge::ProcessFile::Kind::program,
                                     .token = running.token,
                                     .app = origin.app,
                                     .pool = origin.pool,
                                     .release = running.release,
                                     .pid = running.process.pid,
                                     .started = running.process.started});
        events_.add(Level::info, origin, "started");
    } catch (const std::system_error& error) {
        events_.add(Level::warning, origin,
                    "started, but if the master restarts, it will not find the program: " +
                        error.code().message());
    }
}

Supervisor::Running& Supervisor::add(const ProgramInfo& info, os::Fd output,
                                     std::unique_ptr<os::Child> child) {
    policy::Program& program = programs_.at(info.program);
    policy::instance_started(program, info.instance, info.process.pid);
    const Origin origin{program.app, program.config.name, info.process.pid};
    const Place place{info.program, info.instance};
    Running& running = running_.emplace(place, Running{info, events_.lines_of(origin, false)}).first->second;
    running.child = std::move(child);
    if (output) {
        const auto on_output = [&running](pid_t, std::string_view bytes) { running.lines.add(bytes); };
        running.output = std::make_unique<os::OutputReader>(reaper_.loop(), std::move(output), on_output);
    }
    return running;
}

os::Child::Options Supervisor::child_options(const Place& place) {
    return {
        .on_exit = [this, place](const os::Exit& exit) { running_.at(place).wait_status = exit.wait_status; },
        .on_destroy = os::Child::OnDestroy::leave_running};
}

void Supervisor::adopt_survivors() {
    for (const auto& file : runtime_.survivors(bridge::ProcessFile::Kind::program)) {
        const os::Process process{file.pid, file.started};
        if (!is_still_there(process, file.token)) {
            runtime_.remove_files(file.token);
            continue;
        }
        const Origin origin{file.app, file.pool};
        const int instance = policy::adopt_surviving_program(programs_, origin, os::now());
        add({origin.subject(), instance, file.token, file.release, process, false}, {});
    }
}

bool Supervisor::has_ended(const Running& running) {
    const bool leader_runs = running.is_child ? !running.wait_status : os::is_running(running.process);
    if (leader_runs)
        return false;
    if (os::session_of(running.process).empty())
        return true;
    // After a stop, what it has started gets the rest of stop_timeout. After any other end, nothing waits for
    // that.
    if (!instance_of(running).stop_sent)
        signal_session(running.process, SIGKILL);
    ticker_.tick_within(0.1);
    return false;
}

bool Supervisor::is_scheduler(const ProgramInfo& info) const {
    return programs_.at(info.program).config.is_scheduler() || instance_of(info).only_tasks;
}

const policy::Instance& Supervisor::instance_of(const ProgramInfo& info) const {
    return programs_.at(info.program).instances.at(info.instance);
}

void Supervisor::signal_scheduler(Running& running, int signal) {
    const auto processes = scheduler_processes(running.process);
    std::vector<int> open{running.output ? running.output->fd() : -1};
    for (const auto& output : running.run_outputs)
        open.push_back(output->fd());
    read_run_outputs(running, open_outputs_of(processes.runs, open));
    for (const auto& process : processes.own)
        os::send_signal(process, signal);
}

void Supervisor::read_run_outputs(Running& running, std::vector<os::Fd> pipes) {
    const auto on_output = [&running](pid_t, std::string_view bytes) { running.lines.add(bytes); };
    for (auto& pipe : pipes)
        running.run_outputs.push_back(
            std::make_unique<os::OutputReader>(reaper_.loop(), std::move(pipe), on_output));
}

bool Supervisor::review_scheduler(Running& running, Seconds now) {
    const bool leader_runs = running.is_child ? !running.wait_status : os::is_running(running.process);
    if (leader_runs || std::ranges::any_of(running.tasks, os::is_running))
        return false;
    const auto processes = scheduler_processes(running.process);
    ticker_.tick_within(0.1);
    if (!instance_of(running).only_tasks)
        signal_scheduler(running, SIGKILL);
    if (!processes.own.empty() && !instance_of(running).only_tasks)
        return false;
    running.tasks = processes.tasks;
    if (running.tasks.empty()) {
        signal_session(running.process, SIGKILL);
        return os::session_of(running.process).empty();
    }
    if (instance_of(running).only_tasks)
        return false;
    const int number = policy::keep_tasks(programs_.at(running.program), running.instance);
    report_exit(running, now);
    events_.add(
        Level::info,
        {programs_.at(running.program).app, programs_.at(running.program).config.name, running.process.pid},
        "its running tasks get no signal, and go on");
    // The node keeps its address, which the readers refer to.
    auto node = running_.extract({running.program, running.instance});
    running.instance = number;
    node.key().second = number;
    running_.insert(std::move(node));
    return false;
}

void Supervisor::report_end(Running& running, Seconds now) {
    if (running.output)
        running.output->drain();
    for (const auto& output : running.run_outputs)
        output->drain();
    running.lines.finish();
    runtime_.remove_files(running.token);
    if (instance_of(running).only_tasks)
        policy::tasks_ended(host_, programs_.at(running.program), running.instance, running.killed);
    else
        report_exit(running, now);
}

void Supervisor::report_exit(const Running& running, Seconds now) {
    const os::Exit exit{running.wait_status.value_or(0)};
    auto how = running.is_child ? exit.describe() : "was left by an earlier master";
    if (running.killed)
        how += exit.signal() == SIGKILL ? ", since it did not stop in time"
                                        : ", and what did not stop in time was killed";
    policy::instance_ended(host_, programs_.at(running.program), running.instance, exit.code().value_or(-1),
                           how, now);
}

std::vector<std::string> Supervisor::releases_of(const std::string& app) const {
    std::vector<std::string> releases;
    for (const auto& [place, running] : running_) {
        if (programs_.at(running.program).app == app)
            releases.push_back(running.release);
    }
    return releases;
}

Supervisor::Saved Supervisor::save() const {
    Saved saved{programs_};
    for (const auto& [place, running] : running_) {
        SavedProcess process{running, running.output ? running.output->fd() : -1, running.lines.unfinished()};
        for (const auto& output : running.run_outputs)
            process.run_outputs.push_back(output->fd());
        saved.processes.push_back(std::move(process));
    }
    return saved;
}

void Supervisor::restore(const Saved& saved) {
    programs_ = saved.programs;
    for (const auto& [info, output, unfinished_line, run_outputs] : saved.processes) {
        Running& running = add(info, os::inherit(output));
        running.lines.add(unfinished_line);
        std::vector<os::Fd> pipes;
        std::ranges::transform(run_outputs, std::back_inserter(pipes), os::inherit);
        read_run_outputs(running, std::move(pipes));
        if (info.is_child && !info.wait_status)
            running.child = std::make_unique<os::Child>(reaper_, info.process.pid,
                                                        child_options({info.program, info.instance}));
    }
}

std::vector<int> Supervisor::Saved::descriptors() const {
    std::vector<int> all;
    for (const auto& process : processes) {
        all.push_back(process.output);
        std::ranges::copy(process.run_outputs, std::back_inserter(all));
    }
    return all;
}

} // namespace drover::programs
