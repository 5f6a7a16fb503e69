#include "fleet/commands.hpp"

#include <fmt/core.h>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/fleet/holds.hpp"
#include "policy/holds/pauses.hpp"

namespace drover::fleet {
namespace {

using control::CommandError;

constexpr Seconds between_looks = 0.2;
constexpr Seconds redis_patience = 10;
constexpr Seconds longest_command = 240;
constexpr std::size_t command_limit = 64;

} // namespace

void Commands::ask(const Order& order, policy::Ref<policy::App> app, Answer answer) {
    const auto& name = app->config.name;
    if (!app->config.fleet.enabled)
        throw CommandError(control::bad_usage,
                           name + " is in no fleet; set `fleet: true` for it on each host");
    if (order.action == Action::restart && !order.target.pool.empty())
        throw CommandError(control::bad_usage, "a deploy applies to a whole app; name only " + name);
    if (const auto why = fleets_.problem(name); !why.empty())
        throw CommandError(control::failed, name + " " + why);
    if (pending_.size() >= command_limit)
        throw CommandError(control::failed, "too many commands for fleets are waiting; try again later");
    const Member* member = fleets_.member_for(name);
    Command command{order, name, std::move(answer), member ? member->location() : Location()};
    command.asked_at = os::now();
    command.progress_at = os::now();
    if (order.action == Action::restart) {
        const auto release = os::resolve(app->config.launch.directory);
        command.own_deploy = order.length > 0
                                 ? policy::request_watched_deploy(app, release, order.length, os::now())
                                 : policy::request_deploy(app, release, policy::DeployCause::fleet_command);
    }
    pending_.push_back(std::make_shared<Command>(std::move(command)));
    ticker_.tick_now();
}

void Commands::review(Seconds now) {
    for (auto next = pending_.begin(); next != pending_.end();) {
        const auto entry = next++;
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the entry is erased below
        const SharedCommand command = *entry;
        if (!command->reply)
            advance(command, now);
        if (const auto& reply = command->reply) {
            command->answer(*reply);
            pending_.erase(entry);
        }
    }
    if (!pending_.empty())
        ticker_.tick_within(0.05);
}

void Commands::advance(const SharedCommand& command, Seconds now) {
    Member* member = fleets_.member_for(command->app);
    if (!member) {
        command->reply = {control::failed, command->app + " has left its fleet"};
        return;
    }
    if (!has_deployed_here(*command, *member, now))
        return;
    // A request that was under way when the connection dropped gets no answer, and is sent again.
    if (command->sent != member->losses())
        command->sent.reset();
    if (const auto why = reason_to_give_up(*command, *member, now); !why.empty()) {
        command->reply = {control::failed, why};
        return;
    }
    Store* store = member->store();
    if (!store || command->sent || now < command->next_look || member->membership().awaited)
        return;
    command->sent = member->losses();
    if (command->action != Action::status && command->order == 0)
        send_order(command, *member, *store);
    else
        look_at_hosts(command, *member, *store);
}

bool Commands::has_deployed_here(Command& command, const Member& member, Seconds now) {
    if (command.own_deploy == 0)
        return true;
    const auto result_of = command.length > 0 ? policy::watched_deploy_result : policy::deploy_result;
    const auto result = result_of(host_, {{command.app, command.own_deploy}}, false);
    if (!result)
        return false;
    if (!result->succeeded) {
        command.reply = {control::failed, fmt::format("{}: {}\nno other host was restarted",
                                                      member.host_name(), result->text)};
        return false;
    }
    command.own_deploy = 0;
    command.own_result = *result;
    command.asked_at = now;
    command.progress_at = now;
    return true;
}

std::string Commands::reason_to_give_up(const Command& command, const Member& member, Seconds now) {
    if (!command.location.redis.host.empty() && command.location != member.location())
        return "this host now uses another Redis, where it cannot see the other hosts; check each of them";
    if (now - command.asked_at > longest_command)
        return "the command is stored, but not every host has carried it out yet; see `drover status "
               "--fleet`";
    if (now - command.progress_at <= redis_patience)
        return "";
    const auto problem = member.problem().empty() ? "has not joined its fleet yet" : member.problem();
    const char* doubt =
        command.action == Action::status ? "" : "\nthe command may not have reached every host";
    return fmt::format("{} {}{}", command.app, problem, doubt);
}

// The callbacks below run only while the member's connection is there, and so the member and its store too.

void Commands::send_order(const SharedCommand& command, Member& member, Store& store) {
    const auto on_answer = [this, command, &member, &store](std::optional<std::int64_t> order) {
        request_ended(*command, order.has_value(), store);
        if (!order)
            return;
        command->order = *order;
        if (command->action == Action::restart)
            member.own_restart_ordered(*order, command->own_result);
        else
            member.own_pause_ordered();
    };
    const policy::Membership& membership = member.membership();
    const auto& pool = command->target.pool;
    if (command->action == Action::restart)
        store.order_restart(membership.restart_seen, on_answer);
    else if (command->action == Action::hold || command->action == Action::end_hold)
        send_hold(*command, member, store, on_answer);
    else
        store.order_pause(pool.empty() ? policy::whole_app : pool, command->action == Action::pause,
                          std::max(membership.last_pause(), membership.last_hold()), on_answer);
} // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the analyzer loses track of a std::function

void Commands::send_hold(const Command& command, const Member& member, Store& store,
                         Store::OnOrdered on_answer) const {
    const policy::App& app = host_.apps.at(command.app);
    const auto after = std::max(member.membership().last_pause(), member.membership().last_hold());
    if (command.action == Action::hold)
        store.order_hold({command.target}, policy::length_of_order(app, command.target, command.length),
                         after, std::move(on_answer));
    else
        store.order_hold(policy::targets_to_resume(app, command.target), 0, after, std::move(on_answer));
}

void Commands::look_at_hosts(const SharedCommand& command, const Member& member, Store& store) {
    command->next_look = os::now() + between_looks;
    store.peers([this, command, &member, &store](const std::optional<std::vector<Peer>>& peers) {
        request_ended(*command, peers.has_value(), store);
        if (!peers || peers->empty())
            return;
        if (command->action != Action::status) {
            command->reply = order_report(command->action, command->order, *peers);
            if (command->reply && (command->action == Action::resume || command->action == Action::end_hold))
                add_remaining_pauses(*command->reply, command->app);
            return;
        }
        const auto hosts = member.silent_hosts().added_to(*peers, os::now());
        command->reply = {control::done, status_report(command->app, hosts, member.id())};
    });
}

/// `resume` ends only the pause that it names, which "resumed" alone would hide.
void Commands::add_remaining_pauses(control::Reply& reply, const std::string& app_name) const {
    const auto app = host_.apps.find(app_name);
    if (app == host_.apps.end())
        return;
    const auto& holds = app->second.holds;
    reply.text += policy::describe_remaining(holds.fleet_pauses, ", by the fleet", os::unix_time());
    reply.text += policy::describe_remaining(holds.pauses, ", by this host", os::unix_time());
}

void Commands::request_ended(Command& command, bool accepted, const Store& store) {
    command.sent.reset();
    command.progress_at = os::now();
    if (!accepted)
        command.reply = {control::failed, "Redis refuses: " + store.error()};
    ticker_.tick_now();
}

} // namespace drover::fleet
