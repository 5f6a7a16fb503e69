#pragma once

#include <list>

#include "bridge/store_request.hpp"
#include "policy/workers/hand_back.hpp"
#include "workers/worker_process.hpp"

namespace drover::workers {

/// Puts the jobs of dead workers back on their queues, after releasing their locks. policy/workers/hand_back
/// decides when each is due again.
class HandBacks {
public:
    HandBacks(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker, os::Reaper& reaper,
              std::string bridge_script);

    /// For a worker whose processes are all gone. Takes its record.
    void add(WorkerProcess& worker, policy::Reason reason, const std::string& cause);
    /// Passes on the jobs whose locks are released, as their brokers have room for them.
    void review(Seconds now);
    /// Whether a job waits whose broker has been down for less than `patience`.
    [[nodiscard]] bool is_pending(Seconds now, Seconds patience) const;
    /// Leaves those jobs to retry_after.
    void drop_all() { pending_.clear(); }

private:
    struct Pending {
        Origin origin;
        std::string job; ///< As the log names it.
        std::shared_ptr<queues::Broker> broker;
        std::string key;
        os::Fd record; ///< The ticket stays in it until it is sent, so many large ones cost no memory.
        bridge::Reservation reservation;
        policy::DeadAttempt attempt;
        config::HandBack mode = config::HandBack::now;
        std::string crash;
        std::optional<bridge::StoreRequest::Plan> locks_to_release;
        std::unique_ptr<bridge::StoreRequest> releasing;
    };

    void release_locks(Pending& pending, const bridge::StoreRequest::Plan& plan);
    void unlocking_ended(Pending& pending, const std::string& failure);
    /// False if it has to wait.
    bool send_or_give_up(Pending& pending, Seconds now);
    void send(Pending& pending, Seconds now);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    std::string bridge_script_;
    std::list<Pending> pending_;
};

} // namespace drover::workers
