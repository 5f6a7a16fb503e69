#include "schedule/fleet_minutes.hpp"

#include "os/clock.hpp"
#include "policy/schedule/handover.hpp"
#include "policy/schedule/plan.hpp"
#include "policy/schedule/reports.hpp"

namespace drover::schedule {
namespace {

constexpr Seconds between_shares = 2;
constexpr std::size_t shared_tasks_limit = 1'000'000;

/// Nothing if no master can have written it.
std::optional<std::vector<policy::Task>> parse_shared_tasks(const std::string& text) {
    constexpr int depth = 5;
    try {
        auto tasks = Archive::read<std::vector<policy::Task>>(parse_shallow(text, depth));
        if (tasks.size() <= policy::task_limit)
            return tasks;
    } catch (const std::exception&) { // the tasks stay as this host knows them
    }
    return std::nullopt;
}

} // namespace

void FleetMinutes::claim(const std::string& app, policy::Minute minute, Seconds now) {
    if (asked_.contains(app))
        return;
    policy::Schedule& schedule = schedules_.at(app);
    fleet::Member* member = fleets_.member_for(app);
    if (!member || !member->store()) {
        const bool knows_why = member && !member->problem().empty();
        return policy::claim_failed(schedule, knows_why ? member->problem() : "it has not joined yet", now);
    }
    asked_[app] = member->losses();
    member->store()->claim_minute(member->id(), member->host_name(), minute, schedule.minutes,
                                  [this, app, minute](const auto& claim) { answered(app, minute, claim); });
}

void FleetMinutes::answered(const std::string& app, policy::Minute minute,
                            const std::optional<fleet::MinuteClaim>& claim) {
    asked_.erase(app);
    ticker_.tick_now();
    const auto found = schedules_.find(app);
    if (found == schedules_.end())
        return;
    policy::Schedule& schedule = found->second;
    if (!claim)
        return policy::claim_failed(schedule, "Redis refuses the request", os::now());
    if (auto tasks = parse_shared_tasks(claim->tasks))
        policy::adopt_fleet_tasks(schedule, std::move(*tasks));
    if (claim->is_granted)
        policy::claim_granted(schedule, minute, claim->previous);
    else
        policy::claim_refused(schedule, minute, claim->host.empty() ? "another host" : claim->host);
}

void FleetMinutes::review(Seconds now, bool is_last) {
    // No answer comes to a request that was under way when the connection was lost.
    std::erase_if(asked_, [&](const auto& entry) {
        const fleet::Member* member = fleets_.member_for(entry.first);
        return !member || member->losses() != entry.second;
    });
    for (auto& [app, schedule] : schedules_) {
        const auto minutes = std::exchange(schedule.given_back, std::nullopt);
        if (fleet::Member* member = fleets_.member_for(app); minutes && member && member->store())
            member->store()->give_back_minute(member->id(), minutes->last, minutes->previous);
    }
    if (unshared_.empty())
        return;
    if (!is_last && now - shared_at_ < between_shares)
        return ticker_.tick_within(shared_at_ + between_shares - now);
    shared_at_ = now;
    share_tasks();
}

void FleetMinutes::share_tasks() {
    for (const auto& app : std::exchange(unshared_, {})) {
        const auto schedule = schedules_.find(app);
        fleet::Member* member = fleets_.member_for(app);
        if (schedule == schedules_.end() || !schedule->second.ran_last_minute || !member || !member->store())
            continue;
        const auto text = to_line(Archive::write(schedule->second.tasks));
        member->store()->save_tasks(member->id(), text.size() <= shared_tasks_limit ? text : "");
    }
}

} // namespace drover::schedule
