#pragma once

#include "bridge/store_request.hpp"
#include "os/ticker.hpp"
#include "policy/schedule/state.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::schedule {

/// Has the app free the overlap mutexes of its dead tasks, one at a time.
class MutexFreer {
public:
    MutexFreer(telemetry::EventLog& events, os::Ticker& ticker, os::Reaper& reaper, std::string bridge_script)
        : events_(events), ticker_(ticker), reaper_(reaper), bridge_script_(std::move(bridge_script)) {}

    /// `app` is null once it has left the file. The schedule must outlive its stale mutexes.
    void review(const std::string& name, policy::Schedule& schedule, const policy::App* app,
                policy::Clocks clocks);
    void forget(const std::string& name) { apps_.erase(name); }
    /// The mutexes stay listed, so the next binary asks again.
    void drop_requests();

private:
    struct OfApp {
        bridge::StoreRequest::Plan plan; ///< As the app last was.
        std::unique_ptr<bridge::StoreRequest> request;
    };

    void answered(const std::string& name, policy::Schedule& schedule, const policy::StaleMutex& mutex,
                  const std::string& answer, const std::string& failure);

    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    std::string bridge_script_;
    std::map<std::string, OfApp> apps_;
};

} // namespace drover::schedule
