#pragma once

#include "policy/workers/orders.hpp"
#include "workers/output/output_keeper.hpp"
#include "workers/reservations/renewer.hpp"
#include "workers/starter.hpp"

namespace drover::workers {

/// Carries out the policy's orders for workers, and looks after their processes from the start to the end of
/// all that they have started.
class Supervisor {
public:
    struct SavedWorker {
        PoolId pool;
        WorkerId id = 0;
        WorkerInfo info;
        int channel = -1;
        std::string unread; ///< What has come on the channel and is not yet a whole message.
        int output = -1;
        std::string unfinished_line;
    };
    /// Its part of an upgrade's handover.
    struct Saved {
        std::vector<SavedWorker> workers;
        SharedOutputs::Saved shared_outputs;

        [[nodiscard]] std::vector<int> descriptors() const;
    };

    /// `cgroup` is the master's own, or empty.
    Supervisor(policy::Ref<policy::Host> host, telemetry::EventLog& events, telemetry::Statistics& statistics,
               telemetry::OnAttemptEnded on_attempt_ended, os::Ticker& ticker, os::Reaper& reaper,
               const bridge::RuntimeDirectory& runtime, bridge::ChannelRegistry& channels,
               queues::Brokers& brokers, const std::string& cgroup);

    void carry_out(const std::vector<policy::Order>& orders);
    /// For a job that has just been announced. The workers' reports are then left unread for a moment, so
    /// that the master does not compete with them for a core.
    void wake(const std::vector<policy::Order>& orders);
    /// Looks after running jobs, and reports the workers that are gone. Call it before each plan.
    void review(Seconds now);
    /// Takes in all that workers have reported so far.
    void drain_channels();

    /// Kills the worker, unless its job has just ended, and has that job recorded as failed.
    void cancel_job(WorkerId id, const std::string& reason,
                    std::function<void(const policy::Result&)> answer);
    [[nodiscard]] bool is_cancelling() const;

    /// Takes on the workers that an earlier master has left.
    void adopt_survivors();
    /// Once all workers are gone: gives up the hand-backs that are left, and kills what finished jobs have
    /// left running. True when nothing is left.
    bool clear_up(Seconds now);

    [[nodiscard]] const WorkerProcesses& processes() const { return workers_; }
    [[nodiscard]] const Templates& templates() const { return templates_; }
    /// The scheduler uses these two as well.
    [[nodiscard]] Templates& templates() { return templates_; }
    [[nodiscard]] SharedOutputs& shared_outputs() { return shared_outputs_; }
    /// Whether any worker is booting, or has ended and is not yet reported.
    [[nodiscard]] bool has_worker_booting_or_ending() const;
    [[nodiscard]] bool is_handing_back(Seconds now, Seconds patience) const {
        return hand_backs_.is_pending(now, patience);
    }

    /// Ends the processes that hold this version's code, and are quick to start anew.
    void prepare_upgrade();
    [[nodiscard]] Saved save() const;
    /// Takes the descriptors too.
    void restore(const Saved& saved);

private:
    WorkerProcess& add(const WorkerInfo& info, policy::WorkerRef ref);
    void carry_out(const policy::Order& order);
    void send_signal(WorkerProcess& worker, int signal);
    void watch(WorkerProcess& worker, Seconds now);
    void watch_detached(WorkerProcess& worker, Seconds now);
    void watch_job(WorkerProcess& worker, Seconds now);
    void keep_outputs(Seconds now);
    telemetry::OutputLines* lines_of(pid_t writer);

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Loop& loop_;
    const bridge::RuntimeDirectory& runtime_;
    queues::Brokers& brokers_;

    WorkerProcesses workers_;
    SharedOutputs shared_outputs_;
    OutputKeeper output_keeper_;
    Templates templates_;
    MessageHandler messages_;
    Renewer renewer_;
    HandBacks hand_backs_;
    Cancellations cancellations_;
    ExitHandler exits_;
    Starter starter_;
};

} // namespace drover::workers
