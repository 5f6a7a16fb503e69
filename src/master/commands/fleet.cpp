// The requests behind `--fleet`.

#include "fleet/commands.hpp"
#include "master/commands/commands.hpp"

namespace drover::master {

void add_fleet_commands(Dispatcher& dispatcher, HostRef host, fleet::Commands& fleet) {
    const auto add = [&](const char* command, fleet::Action action) {
        dispatcher.pass_on(command, [action, host, &fleet](const Call& call) {
            const Target target = find_target(host, call);
            fleet.ask(action, target.app, target.pool, call.answer);
        });
    };
    add("fleet-status", fleet::Action::status);
    add("fleet-restart", fleet::Action::restart);
    add("fleet-pause", fleet::Action::pause);
    add("fleet-resume", fleet::Action::resume);
}

} // namespace drover::master
