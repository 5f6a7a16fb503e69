#pragma once

// How this host follows its fleet's orders, and what it does when it does not hear from the fleet.

#include "policy/deploy/rollout.hpp"

namespace drover::policy {

/// For how long Redis keeps a lease that is not renewed.
constexpr Seconds lease_life = 10;

/// The last order to pause or resume. The later one wins, so every master can put back what Redis has lost.
struct FleetPause {
    std::int64_t at = 0; ///< In milliseconds, by Redis's clock, as are all times of orders.
    bool paused = false;

    auto operator<=>(const FleetPause&) const = default;
};

/// By pool, or by `whole_app`.
using FleetPauses = std::map<std::string, FleetPause>;
constexpr const char* whole_app = "*";

/// The last order to pause or resume a queue or a class, or to pause for a time.
struct FleetHold {
    HoldTarget target;
    std::int64_t at = 0;
    std::int64_t until = 0; ///< For a resume, the same as `at`.
};

struct Membership {
    FleetPauses pauses;
    std::vector<FleetHold> holds;
    Seconds clock_ahead = 0; ///< Of Redis's clock from this host's.
    bool awaited = true;     ///< Redis has neither answered nor failed yet.
    Seconds joined_at = 0;
    Seconds heard_at = long_ago;   ///< When the last beat that was answered had been sent.
    std::int64_t restart_seen = 0; ///< The latest order to restart.
    int restart_generation = 0;    ///< The deploy for it, while that is under way.
    std::int64_t restart_done = 0; ///< The latest one that has a result.
    Result restart_result;

    [[nodiscard]] std::int64_t last_pause() const;
    [[nodiscard]] std::int64_t last_hold() const;
};

/// Call before each plan. Applies the fleet's pauses, and takes the leases away once they may have lapsed.
void follow_fleet(Ref<Host> host, Ref<App> app, const Membership& membership, Seconds now);

/// For an app that is in no fleet.
void leave_fleet(Ref<App> app);

/// `sent` is when this host sent the beat.
void beat_answered(Membership& membership, Seconds sent);
/// The fleet has moved to another Redis, which knows nothing of this host's leases.
void contact_is_outdated(Membership& membership);
/// Redis cannot be reached, so the pools no longer wait for its orders.
void contact_lost(Membership& membership);

/// Returns whether any of them was news.
bool pauses_ordered(Membership& membership, const FleetPauses& pauses);

/// `order` is the time of the latest order to restart, and `redis_now` the present by the same clock.
void restart_ordered(Ref<App> app, Membership& membership, std::int64_t order, std::int64_t redis_now,
                     const Resolver& resolve, Seconds now);

/// This host has given the order itself, after its own deploy.
void own_restart_ordered(Membership& membership, std::int64_t order, const Result& own_result);

/// Notes the result of the deploy that the fleet has ordered. Returns whether one has just come.
bool finish_restart(const Host& host, const App& app, Membership& membership);

} // namespace drover::policy
