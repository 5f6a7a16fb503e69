#include "policy/deploy/upgrade.hpp"

#include <algorithm>

#include "policy/deploy/watch.hpp"

namespace drover::policy {
namespace {

/// Starts are delayed for the first of these, and then allowed for the second.
constexpr Seconds delay_of_starts = 2;
constexpr Seconds between_delays = 3;

bool any_is_deploying(const Host& host) {
    return std::ranges::any_of(
        host.apps, [](const auto& entry) { return entry.second.is_deploying() || has_watch(entry.second); });
}

} // namespace

std::string UpgradeTiming::obstacle(const Host& host, const Activity& activity, Seconds now) {
    if (now > hold_until_ + between_delays)
        hold_until_ = now + delay_of_starts;
    if (activity.sends_alert && now - began_ < upgrade_patience / 4)
        return "an alert is being sent";
    if (any_is_deploying(host) || activity.commands_wait || activity.other_commands_run)
        return "a deploy or another command is still under way";
    if (activity.workers_boot_or_end)
        return "workers are still booting or ending";
    if (activity.hands_back_job)
        return "a job is still to be handed back";
    if (activity.scheduler_is_starting)
        return "the scheduler is starting a run";
    return "";
}

bool UpgradeTiming::holds_starts(const Host& host, bool commands_wait, Seconds now) const {
    return now < hold_until_ && !any_is_deploying(host) && !commands_wait;
}

} // namespace drover::policy
