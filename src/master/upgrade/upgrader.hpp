#pragma once

#include "control/server.hpp"
#include "master/upgrade/handover.hpp"
#include "os/processes/signals.hpp"
#include "policy/deploy/upgrade.hpp"

namespace drover::master {

/// Carries out `drover upgrade`: has the new binary read a handover on trial, waits for a moment in which
/// nothing is half done, and executes it. The new binary answers the caller.
class Upgrader {
public:
    /// What it needs of the master.
    struct Hooks {
        std::function<policy::Activity(Seconds now)> activity;
        std::function<Handover()> save;
        std::function<void()> end_helpers; ///< Called before the last save().
        std::function<void()> before_exec;
    };

    Upgrader(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker, os::Reaper& reaper,
             control::Server& server, Hooks hooks);

    /// Throws control::CommandError.
    void begin(const control::Caller& caller, const std::string& binary);
    /// Call after each plan. If all goes well, some call does not return.
    void review(Seconds now);
    /// While true, no worker should be started.
    [[nodiscard]] bool holds_starts(bool commands_wait) const;

private:
    struct Upgrade {
        control::Caller caller;
        std::string binary;
        policy::UpgradeTiming timing;
        std::unique_ptr<os::Child> trial;
        std::optional<os::Exit> trial_exit;
        std::unique_ptr<os::BlockedSignals> blocked;
        Seconds blocked_at = 0;
    };

    /// These throw std::runtime_error to give the upgrade up.
    void advance(Upgrade& upgrade, Seconds now);
    void require_safe_binary(const std::string& binary) const;
    void start_trial(Upgrade& upgrade);
    void execute(const Upgrade& upgrade);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    control::Server& server_;
    Hooks hooks_;
    std::unique_ptr<Upgrade> upgrade_;
};

} // namespace drover::master
