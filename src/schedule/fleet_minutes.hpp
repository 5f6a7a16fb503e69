#pragma once

#include "fleet/fleets.hpp"
#include "policy/schedule/state.hpp"

namespace drover::schedule {

/// For `hosts: one`: asks the fleet for each minute, and tells it what has become of the tasks.
class FleetMinutes {
public:
    FleetMinutes(policy::Schedules& schedules, fleet::Fleets& fleets, os::Ticker& ticker)
        : schedules_(schedules), fleets_(fleets), ticker_(ticker) {}

    /// Call again and again, until the schedule has its answer.
    void claim(const std::string& app, policy::Minute minute, Seconds now);
    void tasks_changed(const std::string& app) { unshared_.insert(app); }
    /// Sends what is due. With `is_last`, nothing is put off.
    void review(Seconds now, bool is_last);
    [[nodiscard]] bool is_asking() const { return !asked_.empty(); }

private:
    void answered(const std::string& app, policy::Minute minute,
                  const std::optional<fleet::MinuteClaim>& claim);
    void share_tasks();

    policy::Schedules& schedules_;
    fleet::Fleets& fleets_;
    os::Ticker& ticker_;
    std::map<std::string, int> asked_; ///< For each app that waits for an answer, its member's losses then.
    std::set<std::string> unshared_;
    Seconds shared_at_ = long_ago;
};

} // namespace drover::schedule
