#pragma once

#include <list>

#include "bridge/store_request.hpp"
#include "workers/worker_process.hpp"

namespace drover::workers {

/// Fails the jobs whose workers were killed for `drover jobs cancel`. A PHP process records each as failed,
/// and takes it out of its queue. Until then its reservation is renewed, so that no worker gets it.
class Cancellations {
public:
    Cancellations(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                  os::Reaper& reaper, std::string bridge_script);

    /// For a worker whose processes are gone.
    void add(const WorkerProcess& worker, Cancellation cancellation);
    void review(Seconds now);
    [[nodiscard]] bool is_busy() const { return !pending_.empty(); }

private:
    struct Pending {
        Origin origin;
        std::string job; ///< As the log names it.
        Cancellation cancellation;
        bridge::StoreRequest::Plan plan;
        std::shared_ptr<queues::Broker> broker;
        std::string key;
        Seconds retry_after = 0;
        Seconds next_renewal = long_ago;
        Seconds next_try = long_ago;
        Seconds started = 0; ///< The present try.
        int failures = 0;
        std::shared_ptr<bool> lives = std::make_shared<bool>(); ///< Its end cancels a renewal that waits.
        std::unique_ptr<bridge::StoreRequest> request;

        void answer_once(const policy::Result& result);
    };

    void renew_if_due(Pending& pending, Seconds now);
    void start(std::list<Pending>::iterator entry);
    void request_ended(std::list<Pending>::iterator entry, const std::string& answer,
                       const std::string& failure);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    std::string bridge_script_;
    std::list<Pending> pending_;
};

} // namespace drover::workers
