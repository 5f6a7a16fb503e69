#pragma once

#include "control/server.hpp"
#include "policy/workers/orders.hpp"
#include "workers/message_handler.hpp"
#include "workers/output/output_keeper.hpp"
#include "workers/reservations/hand_backs.hpp"
#include "workers/subprocesses/leftovers.hpp"
#include "workers/subprocesses/process_table.hpp"

namespace drover::master {

/// The workers' processes, from their start to the end of all that they started.
class Crew {
public:
    Crew(Context& context, Brokers& brokers);

    void carry_out(const std::vector<policy::Order>& orders);
    /// A PHP process presents its token. False if nothing waits for it.
    bool attach(control::Server& server, const control::Caller& caller, const control::Request& request);
    /// The one place where children are waited for, orphans included.
    void reap();
    /// Looks after running jobs, and reports the workers that are gone. Call it before each plan.
    void review(Seconds now);
    void drain_channels();

    /// Takes on the workers that an earlier master has left.
    void adopt_survivors();
    /// Takes on a worker from before an upgrade. `channel` may be null, and `output` empty.
    void adopt(const WorkerFacts& facts, policy::Post post, std::unique_ptr<os::Stream> channel,
               os::Fd output, const std::string& unfinished_line);

    /// Once all workers are gone: kills what finished jobs have left running. True when nothing is left.
    bool clear_up(Seconds now);
    /// Whether any worker is booting, or has ended and is not yet reported.
    [[nodiscard]] bool is_changing() const;

    [[nodiscard]] const std::map<policy::WorkerId, WorkerProcess>& workers() const { return workers_; }
    Reservations& reservations() { return reservations_; }
    OutputKeeper& output_keeper() { return output_keeper_; }
    Templates& templates() { return templates_; }
    [[nodiscard]] const Templates& templates() const { return templates_; }

    /// Told of each reaped child that is not a worker.
    std::function<void(pid_t, int wait_status)> on_stranger;

private:
    WorkerProcess& add(const WorkerFacts& facts, policy::Post post);
    void open_files(WorkerProcess& worker, os::Fd output = {});
    void start(policy::Post post);
    void start_plain(WorkerProcess& worker);
    void fail_start(WorkerProcess& worker, const std::system_error& error);
    void set_process(WorkerProcess& worker, const os::Process& process);
    void connect(WorkerProcess& worker, std::unique_ptr<os::Stream> stream);
    void settle_in(WorkerProcess& worker, pid_t php);
    void send_signal(WorkerProcess& worker, int signal);
    void detach(WorkerProcess& worker);

    // In crew_review.cpp.
    void keep_outputs(Seconds now);
    void watch(WorkerProcess& worker, Seconds now);
    void ended(WorkerProcess& worker, WorkerProcess::End end);
    bool sweep(WorkerProcess& worker, std::optional<ProcessTable>& table, Seconds now);
    void report_gone(WorkerProcess& worker, bool swept, Seconds now);

    Context& context_;
    Brokers& brokers_;
    Templates templates_;
    Hearing hearing_;
    Reservations reservations_;
    Leftovers leftovers_{context_};
    OutputKeeper output_keeper_{context_};
    std::string cgroups_; ///< Where each worker gets one, if that is delegated to us.
    std::map<policy::WorkerId, WorkerProcess> workers_;
    std::map<std::string, WorkerProcess*> by_token_;
    std::map<pid_t, WorkerProcess*>
        children_; ///< Until they are reaped, so these pids cannot have been reused.
    std::vector<std::string> spent_cgroups_; ///< Of workers that are gone, but left something running.
    std::optional<Seconds> clearing_since_;
};

} // namespace drover::master
