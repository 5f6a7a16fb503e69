#include "programs/supervisor.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/wait.h>

#include "bridge/command.hpp"
#include "config/app_user.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"

namespace drover::master {
namespace {

/// Starts in one plan, so that a large `count` does not hold up the loop.
constexpr int starts_at_once = 20;

std::string with_instance(std::string text, int number) {
    const std::string_view mark = config::instance_placeholder;
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at))
        text.replace(at, mark.size(), std::to_string(number));
    return text;
}

/// The result refers to `program`.
os::Command command_of(const config::Program& program, int instance, const config::Launch* app,
                       const std::string& token) {
    const auto& invocation = program.invocation;
    const int number = invocation.first_instance + instance;
    config::Launch launch{std::filesystem::path(app ? app->directory : "/") / invocation.directory,
                          invocation.user};
    if (launch.directory.size() > 1 && launch.directory.ends_with('/'))
        launch.directory.pop_back();
    launch.withheld = invocation.withheld;
    for (const auto& [name, value] : invocation.env)
        launch.env[name] = with_instance(value, number);
    os::Command command{.env = bridge::environment_for(launch, token),
                        .directory = launch.directory,
                        .user = &invocation.user,
                        .umask = invocation.umask,
                        .orphan_signal = program.stop_signal};
    for (const auto& word : invocation.command) {
        if (app && command.argv.empty() && word == "php")
            command.argv = app->php;
        else
            command.argv.push_back(with_instance(word, number));
    }
    return command;
}

} // namespace

void Programs::review(Seconds now) {
    for (auto next = running_.begin(); next != running_.end();) {
        const auto entry = next++;
        if (has_ended(entry->second)) {
            report_end(entry->second, now);
            running_.erase(entry);
        }
    }
    for (const auto& order : policy::plan_programs(state, context_.host, now, starts_at_once)) {
        context_.plan_soon();
        if (order.kind == policy::ProgramOrder::Kind::start) {
            start(order);
            continue;
        }
        const auto& config = state.at(order.program).config;
        Running& running = running_.at({order.program, order.instance});
        running.killed = order.kind == policy::ProgramOrder::Kind::kill;
        send_signal(running, running.killed ? SIGKILL : config.stop_signal,
                    running.killed || config.stop_group);
    }
    for (const auto& [name, program] : state) {
        for (const auto& [number, instance] : program.instances) {
            if (instance.stop_sent || instance.retry_at > now ||
                now - instance.since < policy::program_start_time)
                context_.plan_within(0.1);
        }
    }
}

void Programs::start(const policy::ProgramOrder& order) {
    policy::Program& program = state.at(order.program);
    const auto app = context_.host.apps.find(program.app);
    // No worker proves a release or sees `queue:restart` for it, so each start takes the release that is
    // live.
    if (app != context_.host.apps.end() && app->second.pools.empty())
        app->second.current.launch.directory = os::resolve(app->second.config.launch.directory);
    const auto* launch = app == context_.host.apps.end() ? nullptr : &app->second.current.launch;
    if (launch && app->second.pools.empty() && !app->second.config.names_user) {
        const auto objection = config::objection_to_release(launch->directory, launch->user);
        if (!objection.empty())
            return policy::instance_ended(context_.host, program, order.instance, -1, objection, os::now());
    }
    ProgramFacts facts{order.program, order.instance, make_token(), launch ? launch->directory : ""};
    try {
        auto [ours, theirs] = make_output_pipe();
        auto command = command_of(program.config, order.instance, launch, facts.token);
        command.output = theirs.get();
        // With a reader of its own, it can still print while it stops for a master that has died.
        command.extra = ours.get();
        // Only the pipe's owner can open /dev/stdout.
        if (command.user->uid != geteuid())
            os::check(fchown(theirs.get(), command.user->uid, command.user->gid), "create its output");
        const pid_t pid = os::spawn(command);
        facts.process = os::find_process(pid).value_or(os::Process{pid});
        adopt(facts, std::move(ours));
    } catch (const std::system_error& error) {
        return policy::instance_ended(context_.host, program, order.instance, -1,
                                      std::string("cannot ") + error.what(), os::now());
    }
    telemetry::Event event{Level::info, program.app, program.config.name, facts.process.pid, "started"};
    try {
        context_.runtime.enrol({facts.token, program.app, program.config.name, facts.release, 0, 0,
                                facts.process.pid, facts.process.started},
                               RuntimeDirectory::Kind::program);
    } catch (const std::system_error& error) {
        event.level = Level::warning;
        event.text += ", but a later master could not find it: " + error.code().message();
    }
    context_.note(std::move(event));
}

Programs::Running& Programs::adopt(const ProgramFacts& facts, os::Fd output) {
    policy::Program& program = state.at(facts.program);
    program.instances[facts.instance].pid = facts.process.pid;
    Running& running = running_
                           .emplace(std::pair(facts.program, facts.instance),
                                    Running{facts, {context_.log, program.app, program.config.name, false}})
                           .first->second;
    running.lines.set_pid(facts.process.pid);
    if (output)
        running.output = std::make_unique<Output>(
            context_.loop, std::move(output), [&running](pid_t, auto bytes) { running.lines.add(bytes); });
    return running;
}

void Programs::adopt_survivors() {
    for (const auto& roster : context_.runtime.survivors(RuntimeDirectory::Kind::program)) {
        const os::Process process{roster.pid, roster.started};
        const bool runs = os::is_running(process);
        // With its leader gone, a session's number may since have been another's.
        const auto is_ours = [&](const os::Process& member) {
            return os::initial_variable(member.pid, bridge::token_variable) == roster.token;
        };
        if (!runs && std::ranges::none_of(os::session_of(process), is_ours)) {
            context_.runtime.remove_worker(roster.token);
            continue;
        }
        const auto name = telemetry::Event{.app = roster.app, .pool = roster.pool}.subject();
        const auto [entry, is_new] = state.try_emplace(name);
        if (is_new)
            entry->second = {.config = {.name = roster.pool}, .app = roster.app, .removed = true};
        auto& instances = entry->second.instances;
        const int number = -1 - static_cast<int>(instances.size());
        instances[number] = {.running = true, .since = os::now()};
        // Its master's death has signalled it, but not its children.
        if (!entry->second.config.stop_group)
            instances[number].stop_sent = os::now();
        adopt({name, number, roster.token, roster.release, process, false}, {});
    }
}

void Programs::reaped(pid_t pid, int wait_status) {
    for (auto& [place, running] : running_) {
        if (running.is_child && running.process.pid == pid && !running.wait_status)
            running.wait_status = wait_status;
    }
}

void Programs::send_signal(Running& running, int signal, bool to_all) {
    os::send_signal(running.process, signal);
    for (const auto& member : to_all ? os::session_of(running.process) : std::vector<os::Process>()) {
        if (member.pid != running.process.pid)
            os::send_signal(member, signal);
    }
}

bool Programs::has_ended(Running& running) {
    if (running.is_child ? !running.wait_status : os::is_running(running.process))
        return false;
    if (os::session_of(running.process).empty())
        return true;
    // After a stop, what it has started gets the rest of stop_timeout. After any other end, nothing waits for
    // it.
    if (!state.at(running.program).instances.at(running.instance).stop_sent)
        send_signal(running, SIGKILL, true);
    context_.plan_within(0.1);
    return false;
}

void Programs::report_end(Running& running, Seconds now) {
    if (running.output)
        running.output->drain();
    running.lines.finish();
    context_.runtime.remove_worker(running.token);
    const int status = running.wait_status.value_or(0);
    auto how = running.is_child ? os::describe_exit(status) : "was left by an earlier master";
    if (running.killed)
        how += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
                   ? ", since it did not stop in time"
                   : ", and what did not stop in time was killed";
    policy::instance_ended(context_.host, state.at(running.program), running.instance,
                           WIFEXITED(status) ? WEXITSTATUS(status) : -1, how, now);
}

} // namespace drover::master
