// Starting, stopping and restarting a program by name.

#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/dispatcher.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

Outcome program_outcome(const std::string& name, const policy::Program& program, bool to_run, Seconds now) {
    if (program.wanted != to_run || program.removed)
        return control::Reply{control::failed, name + ": another command has come between"};
    if (policy::has_outgoing(program))
        return std::nullopt;
    if (!to_run)
        return control::Reply{control::done, name + ": stopped"};
    std::string state = "its count is 0";
    for (const auto& [number, instance] : program.instances) {
        state = policy::state_of(program, instance, now);
        if (instance.failures > 0 && state != "running")
            return control::Reply{
                control::failed, fmt::format("{}: {}; see `drover logs {}`", name, instance.last_exit, name)};
        if (state == "starting")
            return std::nullopt;
    }
    return control::Reply{control::done, name + ": " + state};
}

} // namespace

Commands::Check Commands::steer_program(uid_t uid, const control::Request& request) {
    const auto name = find_program(context_.host, parts_.programs.state, uid, request.target);
    if (name.empty()) {
        std::vector<std::string> known;
        for (const auto& entry : parts_.programs.state)
            known.push_back(entry.first);
        throw Refusal(control::bad_usage,
                      fmt::format("no program is named `{}`; there is {}. Workers take `pause` and `resume`",
                                  printable(request.target), known.empty() ? "none" : join(known, ", ")));
    }
    policy::Program& program = parts_.programs.state.at(name);
    if (!program.wanted && !is_admin(uid))
        throw Refusal(control::failed,
                      "permission denied: it is stopped, and an app's user may not start it");
    const bool to_run = request.command != "stop-program";
    if (to_run)
        policy::start_program(program, request.command == "restart");
    program.wanted = to_run;
    context_.note({Level::info, program.app, program.config.name, 0,
                   "asked to " + (to_run ? request.command : "stop"), telemetry::Topic::command});
    return [this, name, to_run]() -> Outcome {
        if (!parts_.programs.state.contains(name) || (to_run && context_.host.stopping))
            return control::Reply{control::failed, name + ": it was removed, or the master is stopping"};
        return program_outcome(name, parts_.programs.state.at(name), to_run, os::now());
    };
}

} // namespace drover::master
