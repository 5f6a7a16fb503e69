#pragma once
// The pauses of a queue or a class, and those with an end, that hold for a whole fleet.

#include "policy/fleet/membership.hpp"

namespace drover::policy {

/// Orders that ended this long ago are forgotten, in milliseconds.
constexpr std::int64_t hold_memory = std::int64_t{7} * 86'400'000;
/// The `until` of a pause without an end.
constexpr std::int64_t no_end = std::int64_t{1} << 44;

/// Takes in the orders that Redis has. Returns whether any was news.
bool holds_ordered(Ref<Host> host, Ref<App> app, Membership& membership, const std::vector<FleetHold>& orders,
                   std::int64_t redis_now, Seconds unix_time);

/// Call before follow_fleet(). Gives the app the pauses that are in force.
void follow_fleet_holds(Ref<Host> host, Ref<App> app, const Membership& membership, Seconds unix_time);

/// In milliseconds, for a pause of `length`, or of 0 for one without an end. One with an end does not shorten
/// one without.
std::int64_t length_of_order(const App& app, const HoldTarget& target, Seconds length);

/// The targets whose orders a `resume` of `target` has to end: itself, and each pause that it covers.
std::vector<HoldTarget> targets_to_resume(const App& app, const HoldTarget& target);

} // namespace drover::policy
