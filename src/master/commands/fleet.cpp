// The requests behind `--fleet`.

#include "fleet/commands.hpp"
#include "master/commands/commands.hpp"

namespace drover::master {
namespace {

fleet::Order order_of(fleet::Action action, const Call& call, const Target& target) {
    using fleet::Action;
    if (action == Action::status)
        return {action};
    if (action == Action::restart)
        return {action, {.pool = target.origin().pool}, watch_length_of(call, *target.app)};
    const bool is_pause = action == Action::pause;
    fleet::Order order{action, hold_target_of(call, target, is_pause),
                       is_pause ? duration_in(call.request, "for") : 0};
    if (!order.target.is_whole_pools() || order.length > 0)
        order.action = is_pause ? Action::hold : Action::end_hold;
    return order;
}

} // namespace

void add_fleet_commands(Dispatcher& dispatcher, HostRef host, fleet::Commands& fleet) {
    const auto add = [&](const char* command, fleet::Action action) {
        dispatcher.pass_on(command, [action, host, &fleet](const Call& call) {
            const Target target = find_target(host, call);
            fleet.ask(order_of(action, call, target), target.app, call.answer);
        });
    };
    add("fleet-status", fleet::Action::status);
    add("fleet-restart", fleet::Action::restart);
    add("fleet-pause", fleet::Action::pause);
    add("fleet-resume", fleet::Action::resume);
}

} // namespace drover::master
