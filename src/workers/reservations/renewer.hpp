#pragma once

#include "workers/worker_process.hpp"

namespace drover::workers {

/// Renews the reservations of running jobs, so that no other worker pops them after `retry_after`.
class Renewer {
public:
    explicit Renewer(telemetry::EventLog& events) : events_(events) {}

    /// Call before each round of renewals.
    void watch_clock();
    void renew_if_due(WorkerProcess& worker, Seconds now);

private:
    telemetry::EventLog& events_;
    policy::ClockWatch clock_;
};

} // namespace drover::workers
