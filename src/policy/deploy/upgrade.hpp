#pragma once

// When the master may execute a new binary. It needs a moment in which nothing is half done.

#include "policy/state.hpp"

namespace drover::policy {

/// An upgrade that has found no such moment in this time is given up.
constexpr Seconds upgrade_patience = 60;

/// What is under way outside the policy's state.
struct Activity {
    bool commands_wait = false;
    bool other_commands_run = false; ///< For failed jobs, or for a fleet.
    bool sends_alert = false;
    bool workers_boot_or_end = false;
    bool hands_back_job = false;
    bool scheduler_is_starting = false; ///< A run has yet to get its order, or the fleet to answer.
};

class UpgradeTiming {
public:
    explicit UpgradeTiming(Seconds now) : began_(now) {}

    /// Call again and again, once the new binary has passed its trial. Empty if the moment has come.
    std::string obstacle(const Host& host, const Activity& activity, Seconds now);
    [[nodiscard]] bool is_overdue(Seconds now) const { return now - began_ > upgrade_patience; }
    /// While true no worker should be started, so that the moment comes even on a host that replaces workers
    /// all the time.
    [[nodiscard]] bool holds_starts(const Host& host, bool commands_wait, Seconds now) const;

private:
    Seconds began_;
    Seconds hold_until_ = long_ago;
};

} // namespace drover::policy
