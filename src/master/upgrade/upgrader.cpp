#include "master/upgrade/upgrader.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/targets.hpp"
#include "os/clock.hpp"
#include "os/paths/path_writers.hpp"

namespace drover::master {
namespace {

constexpr Seconds trial_timeout = 10;
constexpr Seconds tick_while_upgrading = 0.005;
/// Long enough for a turn of the loop.
constexpr Seconds signals_in_flight = 0.004;

void require_passed(const std::string& binary, const os::Exit& trial) {
    if (trial.is_success() && trial.output.find(take_over_marker) != std::string::npos)
        return;
    auto text = fmt::format("{} cannot take over; in a test run it {}", binary,
                            trial.timed_out ? "hung" : trial.describe());
    if (!trial.output.empty())
        text.append(": ").append(trim(trial.output));
    throw std::runtime_error(text);
}

} // namespace

Upgrader::Upgrader(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                   os::Reaper& reaper, control::Server& server, Hooks hooks)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper), server_(server),
      hooks_(std::move(hooks)) {}

void Upgrader::begin(const control::Caller& caller, const std::string& binary) {
    if (upgrade_)
        throw control::CommandError(control::failed, "an upgrade is already under way");
    upgrade_ = std::make_unique<Upgrade>(Upgrade{caller, binary, policy::UpgradeTiming(os::now())});
    ticker_.tick_now();
}

bool Upgrader::holds_starts(bool commands_wait) const {
    return upgrade_ && upgrade_->timing.holds_starts(host_, commands_wait, os::now());
}

void Upgrader::review(Seconds now) {
    if (!upgrade_)
        return;
    ticker_.tick_within(tick_while_upgrading);
    try {
        advance(*upgrade_, now);
    } catch (const std::runtime_error& error) {
        const auto text = fmt::format("not upgraded, and the old master carries on: {}", error.what());
        events_.add(Level::error, {}, text);
        server_.reply(upgrade_->caller, {control::failed, text});
        upgrade_.reset();
    }
}

void Upgrader::advance(Upgrade& upgrade, Seconds now) {
    if (host_.stopping)
        throw std::runtime_error("the master is stopping");
    if (!upgrade.trial)
        start_trial(upgrade);
    if (!upgrade.trial_exit)
        return;
    require_passed(upgrade.binary, *upgrade.trial_exit);
    const auto obstacle = upgrade.timing.obstacle(host_, hooks_.activity(now), now);
    if (!obstacle.empty()) {
        upgrade.blocked.reset();
        if (upgrade.timing.is_overdue(now))
            throw std::runtime_error(obstacle);
    } else if (!upgrade.blocked) {
        // From here on, signals wait for the new binary. Those that libuv has taken already are handled
        // first.
        upgrade.blocked = std::make_unique<os::BlockedSignals>();
        upgrade.blocked_at = now;
    } else if (now - upgrade.blocked_at > signals_in_flight) {
        execute(upgrade);
    }
}

void Upgrader::require_safe_binary(const std::string& binary) const {
    const auto path = os::trace_path(binary);
    for (const auto& [name, app] : host_.apps) {
        const Account& user = app.current.launch.user;
        const auto writer = path.writable_by(user);
        if (writer && !is_admin(user.uid))
            throw std::runtime_error(fmt::format(
                "{}, so the user of {} could replace the binary; install it where only root can write",
                writer->describe(), name));
    }
}

void Upgrader::start_trial(Upgrade& upgrade) {
    require_safe_binary(upgrade.binary);
    const auto state = write_handover(hooks_.save());
    const os::Command command{
        .argv = {upgrade.binary, "take-over"}, .env = os::own_environment(), .input = state.get()};
    const os::Child::Options options{
        .on_exit = [&upgrade](const os::Exit& exit) { upgrade.trial_exit = exit; },
        .time_limit = trial_timeout};
    upgrade.trial = std::make_unique<os::Child>(reaper_, command, options);
}

void Upgrader::execute(const Upgrade& upgrade) {
    hooks_.end_helpers();
    const os::Fd old_binary(os::check(open("/proc/self/exe", O_PATH | O_CLOEXEC), "open its own binary"));
    auto handover = hooks_.save();
    handover.old_binary = old_binary.get();
    handover.caller = server_.descriptor_of(upgrade.caller);
    const auto state = write_handover(handover);
    // The new binary needs as many as we have open, and a few for its start.
    os::require_spare_descriptors(state.get(), "open more files; raise the limit, or lower max_workers", 4);
    events_.add(Level::info, {}, "upgrading to " + upgrade.binary);
    hooks_.before_exec();
    execute_master(upgrade.binary, -1, handover, state.get());
}

} // namespace drover::master
