#pragma once

#include "telemetry/alerts/alert_sender.hpp"

namespace drover::telemetry {

/// Has the policy review the alerts about once a second, and announces those that fire or resolve.
class AlertMonitor {
public:
    using OutageOf = std::function<policy::Outage(const PoolId&)>;

    /// Its part of an upgrade's handover.
    struct Saved {
        config::Alerts settings; ///< The top level's.
        policy::Alerts firing;
    };

    AlertMonitor(const policy::Host& host, const policy::Programs& programs,
                 const policy::Schedules& schedules, const Statistics& statistics, OutageOf outage_of,
                 EventLog& events, os::Reaper& reaper);

    /// Returns whether the settings have changed.
    bool configure(const config::Alerts& settings);
    /// Call after each plan.
    void review(Seconds now);

    [[nodiscard]] const policy::Alerts& firing() const { return state_.firing; }
    [[nodiscard]] bool is_sending() const;

    [[nodiscard]] Saved save() const { return state_; }
    void restore(const Saved& saved) { state_ = saved; }

private:
    void announce(const policy::Notice& notice);
    void send(const policy::Notice& notice, const AlertReceiver& receiver);

    const policy::Host& host_;
    const policy::Programs& programs_;
    const policy::Schedules& schedules_;
    const Statistics& statistics_;
    OutageOf outage_of_;
    EventLog& events_;
    os::Reaper& reaper_;
    Saved state_;
    std::map<AlertReceiver, AlertSender> senders_;
    Seconds reviewed_at_ = long_ago;
};

} // namespace drover::telemetry
