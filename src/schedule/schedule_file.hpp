#pragma once

#include "os/paths/state_files.hpp"
#include "os/ticker.hpp"
#include "policy/schedule/state.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::schedule {

/// Keeps each app's last minute, its tasks' results and the mutexes that they hold across a restart of the
/// master.
class ScheduleFile {
public:
    /// By the token of the run whose tasks held them. A stale one has an empty token.
    using HeldMutexes = std::map<std::string, std::vector<policy::OverlapMutex>>;

    ScheduleFile(const policy::Schedules& schedules, telemetry::EventLog& events, os::Ticker& ticker,
                 const os::StateFiles& state_files);

    /// Adds to `schedules`, and returns each app's mutexes.
    std::map<std::string, HeldMutexes> load(policy::Schedules& schedules);
    void changed() { is_outdated_ = true; }
    /// Call after each plan.
    void write_if_due(Seconds now);
    void write_now();

private:
    const policy::Schedules& schedules_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    std::string path_;
    bool is_outdated_ = false;
    bool has_failed_ = false;
    Seconds written_at_ = long_ago;
};

} // namespace drover::schedule
