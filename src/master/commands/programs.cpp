// Starting, stopping and restarting a program by name.

#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "os/clock.hpp"
#include "programs/supervisor.hpp"

namespace drover::master {
namespace {

enum class ProgramAction { start, restart, stop };

std::string find_program(HostRef host, const policy::Programs& programs, const Call& call) {
    if (auto name = program_named_by(host, programs, call); !name.empty())
        return name;
    std::vector<std::string> known;
    for (const auto& entry : programs)
        known.push_back(entry.first);
    throw control::CommandError(
        control::bad_usage,
        fmt::format("no program is named `{}`; known programs: {}. For workers, use `pause` and `resume`",
                    printable(call.request.target), known.empty() ? "none" : join(known, ", ")));
}

Dispatcher::Progress act_on_program(ProgramAction action, const Call& call, HostRef host,
                                    telemetry::EventLog& events, programs::Supervisor& programs) {
    const auto name = find_program(host, programs.state(), call);
    const policy::Program& program = programs.state().at(name);
    if (!program.wanted && !is_admin(call.uid))
        throw control::CommandError(control::failed,
                                    "permission denied: it is stopped, and an app's user may not start it");
    const bool to_run = action != ProgramAction::stop;
    if (to_run)
        programs.start(name, action == ProgramAction::restart);
    else
        programs.stop(name);
    events.add(Level::info, {program.app, program.config.name},
               "asked to " + (to_run ? call.request.command : "stop"), Topic::command);
    return progress_of([host, &programs, name, to_run] {
        return policy::program_result(*host, programs.state(), name, to_run, os::now());
    });
}

} // namespace

Dispatcher::Progress restart_program(const Call& call, HostRef host, telemetry::EventLog& events,
                                     programs::Supervisor& programs) {
    return act_on_program(ProgramAction::restart, call, host, events, programs);
}

void add_program_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                          programs::Supervisor& programs) {
    dispatcher.answer_when_done("start", [host, &events, &programs](const Call& call) {
        return act_on_program(ProgramAction::start, call, host, events, programs);
    });

    dispatcher.answer_when_done("stop-program", [host, &events, &programs](const Call& call) {
        return act_on_program(ProgramAction::stop, call, host, events, programs);
    });
}

} // namespace drover::master
