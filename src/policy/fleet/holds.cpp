#include "policy/fleet/holds.hpp"

#include <algorithm>

#include "policy/edit.hpp"
#include "policy/holds/breaker.hpp"
#include "policy/holds/pauses.hpp"

namespace drover::policy {
namespace {

/// Whoever can write to Redis could otherwise make the list grow without end.
constexpr std::size_t fleet_hold_limit = 2000;

/// A plain `pause --fleet` or `resume --fleet` takes the place of an earlier pause with an end.
bool is_overruled(const Membership& membership, const FleetHold& order, const std::string& pool) {
    const auto is_later = [&](const std::string& name) {
        return membership.pauses.contains(name) && membership.pauses.at(name).at > order.at;
    };
    return order.target.is_whole_pools() && (is_later(whole_app) || is_later(pool));
}

void add_pauses_of(const App& app, const Membership& membership, const FleetHold& order,
                   std::vector<Pause>& pauses) {
    const auto as_unix_time = [&](std::int64_t at) {
        return static_cast<Seconds>(at) / 1000 - membership.clock_ahead;
    };
    Pause pause{order.target, as_unix_time(order.at), order.until == no_end ? 0 : as_unix_time(order.until)};
    const auto is_left_out = [&](const auto& entry) { return is_overruled(membership, order, entry.first); };
    if (!order.target.pool.empty() || std::ranges::none_of(app.pools, is_left_out)) {
        if (!is_overruled(membership, order, order.target.pool))
            pauses.push_back(pause);
        return;
    }
    for (const auto& entry : app.pools) {
        pause.target.pool = entry.first;
        if (!is_left_out(entry))
            pauses.push_back(pause);
    }
}

/// Notes each pause of a queue or a class that is in `these` and not in `others`.
void note_differences(Host& host, const App& app, const std::vector<Pause>& these,
                      const std::vector<Pause>& others, const char* what) {
    for (const Pause& pause : these) {
        if (!pause.target.is_whole_pools() && std::ranges::count(others, pause.target, &Pause::target) == 0)
            host.events.push_back({Level::info,
                                   {app.config.name, pause.target.pool},
                                   describe(pause.target) + what,
                                   Topic::hold});
    }
}

} // namespace

bool holds_ordered(Ref<Host> host, Ref<App> app, Membership& membership, const std::vector<FleetHold>& orders,
                   std::int64_t redis_now, Seconds unix_time) {
    membership.clock_ahead = static_cast<Seconds>(redis_now) / 1000 - unix_time;
    auto& known = membership.holds;
    std::erase_if(known, [&](const FleetHold& order) { return order.until < redis_now - hold_memory; });

    bool is_news = false;
    for (const FleetHold& order : orders) {
        const auto same = std::ranges::find(known, order.target, &FleetHold::target);
        if (same != known.end() && same->at < order.at)
            *same = order;
        else if (same == known.end() && known.size() < fleet_hold_limit)
            known.push_back(order);
        else
            continue;
        is_news = true;
        const bool is_resume = order.until == order.at;
        if (is_resume && !order.target.job_class.empty())
            close_breakers(host, app, order.target.job_class);
    }
    return is_news;
}

void follow_fleet_holds(Ref<Host> host, Ref<App> app, const Membership& membership, Seconds unix_time) {
    const Seconds redis_now = (unix_time + membership.clock_ahead) * 1000;
    std::vector<Pause> pauses;
    for (const FleetHold& order : membership.holds) {
        if (order.until > order.at && static_cast<Seconds>(order.until) > redis_now)
            add_pauses_of(*app, membership, order, pauses);
    }
    auto& in_force = edit(app).holds.fleet_pauses;
    note_differences(edit(host), *app, pauses, in_force, " is paused by the fleet");
    note_differences(edit(host), *app, in_force, pauses, " is resumed by the fleet");
    in_force = std::move(pauses);
}

std::int64_t length_of_order(const App& app, const HoldTarget& target, Seconds length) {
    const auto has_no_end = [&](const Pause& pause) { return pause.target == target && pause.until == 0; };
    if (length == 0 || std::ranges::any_of(app.holds.fleet_pauses, has_no_end))
        return no_end;
    return static_cast<std::int64_t>(length * 1000);
}

std::vector<HoldTarget> targets_to_resume(const App& app, const HoldTarget& target) {
    std::vector targets{target};
    for (const Pause& pause : app.holds.fleet_pauses) {
        if (pause.target != target && is_ended_by(target, pause))
            targets.push_back(pause.target);
    }
    return targets;
}

} // namespace drover::policy
