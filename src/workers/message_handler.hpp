#pragma once

#include "bridge/protocol/details.hpp"
#include "queues/brokers.hpp"
#include "workers/templates.hpp"
#include "workers/worker_process.hpp"

namespace drover::workers {

/// Passes what workers say, on their channels or in their records, on to the policy.
class MessageHandler {
public:
    MessageHandler(policy::Ref<policy::Host> host, telemetry::EventLog& events,
                   telemetry::Statistics& statistics, telemetry::OnAttemptEnded on_attempt_ended,
                   os::Ticker& ticker, os::Loop& loop, queues::Brokers& brokers, Templates& templates);

    /// Gives the worker its channel.
    void connect(WorkerProcess& worker, std::unique_ptr<os::Stream> stream);
    /// For a worker that lives on without its channel.
    void detach(WorkerProcess& worker);
    /// Learns from its record of a job that its channel has not told of.
    void follow_record(WorkerProcess& worker);
    /// Counts the worker's job, which has just ended, in the statistics and for its class.
    void count_job(const WorkerProcess& worker, const bridge::JobFinished& end);
    /// Counts, in the statistics alone, a job that has ended while its worker had no master.
    void count_unreported_job(const WorkerProcess& worker, const bridge::LastJob& last);

private:
    void add_to_statistics(const WorkerProcess& worker, const policy::Job& job,
                           const bridge::JobFinished& end);
    void channel_ended(WorkerProcess& worker, const std::string& fault);

    /// Each returns false for a message that is impossible in the worker's phase.
    bool handle(WorkerProcess& worker, const bridge::Ready& message);
    bool handle(WorkerProcess& worker, const bridge::OnStandby& message);
    bool handle(WorkerProcess& worker, const bridge::Idle& message);
    bool handle(WorkerProcess& worker, const bridge::Popping& message);
    bool handle(WorkerProcess& worker, const bridge::AsksForPermit& message);
    bool handle(WorkerProcess& worker, const bridge::HeldJobs& message);
    bool handle(WorkerProcess& worker, const bridge::ClassMissing& message);
    bool handle(WorkerProcess& worker, const bridge::PopError& message);
    bool handle(WorkerProcess& worker, bridge::JobStarted message);
    bool handle(WorkerProcess& worker, bridge::Attempt message);
    bool handle(WorkerProcess& worker, const bridge::ReservationEnded& message);
    bool handle(WorkerProcess& worker, bridge::JobFinished message);
    bool handle(WorkerProcess& worker, const bridge::TimedOut& message);
    bool handle(WorkerProcess& worker, const bridge::Warning& message);
    bool handle(WorkerProcess& worker, const bridge::RestartStamp& message);
    bool handle(WorkerProcess& worker, const bridge::PausedQueues& message);
    bool handle(WorkerProcess& worker, const bridge::OpcacheSpoiled& message);
    bool handle(WorkerProcess& worker, const bridge::MemoryTrimmed& message);
    bool handle(WorkerProcess& worker, const bridge::Quitting& message);
    bool handle(WorkerProcess& worker, const bridge::FatalError& message);

    void set_connection(WorkerProcess& worker, const bridge::QueueConnection& connection);
    void follow_job(WorkerProcess& worker);
    void follow_attempt(WorkerProcess& worker);

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    telemetry::Statistics& statistics_;
    telemetry::OnAttemptEnded on_attempt_ended_;
    os::Ticker& ticker_;
    os::Loop& loop_;
    queues::Brokers& brokers_;
    Templates& templates_;
};

} // namespace drover::workers
