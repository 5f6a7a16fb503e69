#pragma once

#include "workers/templates.hpp"
#include "workers/worker_process.hpp"

namespace drover::master {

/// Turns what workers say into reports for the policy.
class Hearing {
public:
    Hearing(Context& context, Brokers& brokers, Templates& templates)
        : context_(context), brokers_(brokers), templates_(templates) {}

    /// False for a message that is impossible in the worker's phase.
    bool hear(WorkerProcess& worker, bridge::Message& message);
    /// Learns from its record of a job that its channel has not told of.
    void follow_record(WorkerProcess& worker);

private:
    bool ready(WorkerProcess& worker, const bridge::Message& message);
    bool idle(WorkerProcess& worker, bool in_maintenance);
    void ask_about_pauses(WorkerProcess& worker, bool suspected);
    void pauses(WorkerProcess& worker, const std::string& queues);
    bool job(WorkerProcess& worker, policy::Job job, bridge::Reservation reservation);
    void attempt(WorkerProcess& worker, bridge::Attempt attempt);
    void follow_job(WorkerProcess& worker);
    bool done(WorkerProcess& worker, const bridge::Message& message);
    bool stamp(WorkerProcess& worker, const std::string& stamp);
    void pop_error(WorkerProcess& worker, const std::string& error);

    Context& context_;
    Brokers& brokers_;
    Templates& templates_;
};

} // namespace drover::master
