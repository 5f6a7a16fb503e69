#include "policy/fleet/membership.hpp"

#include <algorithm>

#include "policy/deploy/progress.hpp"
#include "policy/edit.hpp"
#include "policy/fleet/bids.hpp"
#include "policy/holds/pauses.hpp"

namespace drover::policy {
namespace {

/// Well short of the life that Redis gives a lease.
constexpr Seconds grants_are_trusted = lease_life / 2;
/// Whoever can write to Redis could otherwise make the list grow without end.
constexpr std::size_t most_pauses_beyond_redis = 100;

FleetPause pause_for(const FleetPauses& pauses, const std::string& name) {
    return pauses.contains(name) ? pauses.at(name) : FleetPause();
}

} // namespace

std::int64_t Membership::last_pause() const {
    std::int64_t last = 0;
    for (const auto& entry : pauses)
        last = std::max(last, entry.second.at);
    return last;
}

std::int64_t Membership::last_hold() const {
    std::int64_t last = 0;
    for (const FleetHold& hold : holds)
        last = std::max(last, hold.at);
    return last;
}

void follow_fleet(Ref<Host> host, Ref<App> app, const Membership& membership, Seconds now) {
    for (auto& [name, pool] : edit(app).pools) {
        const FleetPause latest =
            std::max(pause_for(membership.pauses, whole_app), pause_for(membership.pauses, name));
        const bool paused =
            !membership.awaited && (latest.paused || pauses_pool(app->holds.fleet_pauses, name));
        if (pool.fleet.paused != paused)
            edit(host).note(Level::info, *app, &pool, 0,
                            paused ? "paused by the fleet" : "resumed by the fleet", Topic::command);
        pool.fleet.paused = paused;
        pool.fleet.awaited = membership.awaited;
    }
    if (now - membership.heard_at >= grants_are_trusted)
        revoke_grants(app);
}

void leave_fleet(Ref<App> app) {
    for (auto& [name, pool] : edit(app).pools)
        pool.fleet = {};
    edit(app).holds.fleet_pauses.clear();
}

void beat_answered(Membership& membership, Seconds sent) {
    membership.heard_at = sent;
    membership.awaited = false;
}

void contact_is_outdated(Membership& membership) {
    membership.heard_at = long_ago;
}

void contact_lost(Membership& membership) {
    membership.heard_at = long_ago;
    membership.awaited = false;
}

bool pauses_ordered(Membership& membership, const FleetPauses& pauses) {
    auto& known = membership.pauses;
    const auto before = known;
    for (const auto& [name, pause] : pauses) {
        if (known.contains(name) || known.size() < pauses.size() + most_pauses_beyond_redis)
            known[name] = std::max(pause_for(known, name), pause);
    }
    return known != before;
}

void restart_ordered(Ref<App> app, Membership& membership, std::int64_t order, std::int64_t redis_now,
                     const Resolver& resolve, Seconds now) {
    if (order <= membership.restart_seen)
        return;
    const Seconds order_age = static_cast<Seconds>(redis_now - order) / 1000;
    const bool came_before_joining = membership.restart_seen == 0 && order_age > now - membership.joined_at;
    membership.restart_seen = order;
    if (app->removed || came_before_joining) {
        membership.restart_done = order;
        membership.restart_result = {true, app->removed ? "no longer has this app" : "has started since"};
        return;
    }
    membership.restart_generation =
        request_deploy(app, resolve(app->config.launch.directory), DeployCause::fleet_order);
}

void own_restart_ordered(Membership& membership, std::int64_t order, const Result& own_result) {
    membership.restart_seen = order;
    membership.restart_done = order;
    membership.restart_result = own_result;
}

bool finish_restart(const Host& host, const App& app, Membership& membership) {
    if (membership.restart_generation == 0)
        return false;
    const auto result = deploy_result(host, {{app.config.name, membership.restart_generation}}, false);
    if (!result)
        return false;
    membership.restart_generation = 0;
    membership.restart_done = membership.restart_seen;
    // A host that is stopping runs no old code either.
    membership.restart_result = {result->succeeded || host.stopping, result->text};
    return true;
}

} // namespace drover::policy
