#include "fleet/fleets.hpp"

#include <fmt/core.h>

#include "fleet/reports.hpp"
#include "os/files.hpp"
#include "policy/deploy/progress.hpp"
#include "policy/deploy/rollout.hpp"

namespace drover::master {
namespace {

constexpr Seconds between_looks = 0.2;
constexpr Seconds redis_patience = 10;
constexpr Seconds longest_command = 240;
constexpr std::size_t command_limit = 64;

} // namespace

void Fleets::prepare(Seconds now) {
    auto& apps = context_.host.apps;
    for (auto member = members_.begin(); member != members_.end();) {
        const auto app = apps.find(member->first);
        const bool is_over =
            app == apps.end() || (!app->second.config.fleet.enabled && member->second.leave());
        member = is_over ? members_.erase(member) : std::next(member);
    }
    for (auto& [name, app] : apps) {
        if (app.config.fleet.enabled && !members_.contains(name))
            members_.try_emplace(name, context_, brokers_, app, FleetFacts{});
        if (app.config.fleet.enabled)
            members_.at(name).prepare(now);
        else
            std::ranges::for_each(app.pools, [](auto& entry) { entry.second.fleet = {}; });
    }
}

void Fleets::review(Seconds now) {
    // A member refers to its app, which the plan may just have dropped.
    std::erase_if(members_, [&](const auto& entry) { return !context_.host.apps.contains(entry.first); });
    for (auto& [name, member] : members_)
        member.review(now);
    commands_.remove_if([&](const Pending& command) {
        if (!command->result && members_.contains(command->app))
            advance(command, members_.at(command->app), now);
        else if (!command->result)
            command->result = {control::failed, command->app + " has left its fleet"};
        if (command->result)
            command->answer(*command->result);
        return command->result.has_value();
    });
    if (!commands_.empty())
        context_.plan_within(0.05);
}

bool Fleets::leave() {
    return std::ranges::count_if(members_, [](auto& entry) { return !entry.second.leave(); }) == 0;
}

void Fleets::ask(const std::string& verb, const Target& target, Answer answer) {
    const auto& name = target.app->config.name;
    if (!target.app->config.fleet.enabled)
        throw Refusal(control::bad_usage, name + " is in no fleet; set `fleet: true` for it on each host");
    if (verb == "restart" && target.pool)
        throw Refusal(control::bad_usage, "a deploy takes a whole app; name only " + name);
    if (const auto why = problem(name); !why.empty())
        throw Refusal(control::failed, name + " " + why);
    if (commands_.size() >= command_limit)
        throw Refusal(control::failed, "too many commands for fleets are waiting; try again later");
    const auto& command = commands_.emplace_back(std::make_shared<Command>(
        Command{verb, name, target.pool ? target.pool->config.name : "*", std::move(answer)}));
    command->progress_at = command->asked_at = os::now();
    if (members_.contains(name))
        command->place = {members_.at(name).facts.address, members_.at(name).facts.prefix};
    if (verb == "restart")
        command->own_deploy = policy::request_deploy(
            *target.app, os::resolve(target.app->config.launch.directory), "restart --fleet");
}

void Fleets::advance(const Pending& command, FleetMember& member, Seconds now) {
    if (command->own_deploy != 0) {
        const auto outcome = deploy_outcome(context_.host, {{command->app, command->own_deploy}}, false);
        if (!outcome)
            return;
        if (outcome->status != control::done) {
            command->result = {outcome->status, fmt::format("{}: {}\nno other host was restarted",
                                                            member.host_name(), outcome->text)};
            return;
        }
        command->own_deploy = 0;
        command->progress_at = command->asked_at = now;
        member.facts.restart_status = control::done;
        member.facts.restart_text = outcome->text.substr(0, 250);
    }
    if (command->sent != member.losses())
        command->sent.reset();
    if (!command->place.first.host.empty() &&
        command->place != std::pair(member.facts.address, member.facts.prefix))
        command->result = {
            control::failed,
            "this host now uses another Redis, where it cannot see the other hosts; check each of them"};
    else if (now - command->asked_at > longest_command)
        command->result = {
            control::failed,
            "the order stands, but not every host has followed it yet; see `drover status --fleet`"};
    else if (now - command->progress_at > redis_patience)
        command->result = {
            control::failed,
            fmt::format("{} {}{}", command->app,
                        member.problem().empty() ? "has not joined its fleet yet" : member.problem(),
                        command->verb == "status" ? "" : "\nthe order may not have reached every host")};
    else if (auto* store = member.store();
             store && !command->sent && now >= command->next_look && !member.facts.awaited)
        send(command, member, *store);
}

void Fleets::send(const Pending& command, FleetMember& member, queues::FleetStore& store) {
    command->sent = member.losses();
    // These run only while the member's own connection is there.
    const auto arrived = [this, command, &store](bool accepted) {
        command->sent.reset();
        command->progress_at = os::now();
        if (!accepted)
            command->result = {control::failed, "Redis refuses: " + store.error()};
        context_.plan_now();
        return accepted;
    };
    const auto ordered = [arrived, command, &member](std::optional<std::int64_t> time) {
        if (!arrived(time.has_value()))
            return;
        command->order = time.value_or(0);
        if (command->verb == "restart")
            member.facts.restart_seen = member.facts.restart_done = command->order;
        member.beat_now();
    };
    if (command->order == 0 && command->verb == "restart")
        return store.order_restart(member.facts.restart_seen, ordered);
    if (command->order == 0 && command->verb != "status")
        return store.order_pause(command->pool, command->verb == "pause", member.last_pause(), ordered);
    command->next_look = os::now() + between_looks;
    store.peers([arrived, command, &member](const std::optional<std::vector<queues::Peer>>& peers) {
        if (arrived(peers.has_value()) && peers && !peers->empty())
            command->result =
                command->verb == "status"
                    ? control::Reply{control::done, fleet_status(command->app, *peers, member.facts.id)}
                    : fleet_outcome(command->verb, command->order, *peers);
    });
}

std::string Fleets::problem(const std::string& app) const {
    return members_.contains(app) ? members_.at(app).problem() : "";
}

std::map<std::string, FleetFacts> Fleets::facts() const {
    std::map<std::string, FleetFacts> all;
    for (const auto& [name, member] : members_)
        all.emplace(name, member.facts);
    return all;
}

void Fleets::restore(const std::map<std::string, FleetFacts>& facts) {
    for (const auto& [name, each] : facts)
        members_.try_emplace(name, context_, brokers_, context_.host.apps.at(name), each);
}

} // namespace drover::master
