#pragma once

#include "bridge/runtime_directory.hpp"
#include "workers/message_handler.hpp"
#include "workers/reservations/cancellations.hpp"
#include "workers/reservations/hand_backs.hpp"
#include "workers/subprocesses/leftovers.hpp"

namespace drover::workers {

/// What follows the end of a worker's process: kills what its job has started, has the job handed back,
/// removes its files, and tells the policy.
class ExitHandler {
public:
    ExitHandler(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
                os::Reaper& reaper, const bridge::RuntimeDirectory& runtime, Templates& templates,
                SharedOutputs& shared_outputs, MessageHandler& messages, HandBacks& hand_backs,
                Cancellations& cancellations);

    void child_exited(WorkerProcess& worker, const os::Exit& exit);
    /// Takes in the worker's last messages and output. Also for a process that never began, or is not our
    /// child.
    void process_ended(WorkerProcess& worker, WorkerEnd end);

    /// Call on each tick. True once the worker has ended and is reported gone, and must then be dropped.
    /// `processes` is filled if it is needed and empty, or too old.
    bool finish(WorkerProcess& worker, std::optional<ProcessTable>& processes, Seconds now);
    void review(Seconds now) { leftovers_.review(now); }

    /// Once all workers are gone: kills what finished jobs have left running. True when nothing is left.
    bool clear_up(Seconds now);

private:
    void report_gone(WorkerProcess& worker, const WorkerEnd& end, bool all_ended, Seconds now);
    void pass_on_cancellation(WorkerProcess& worker, Cancellation cancellation);
    void count_last_job(const WorkerProcess& worker, const WorkerEnd& end, const std::string& cause);
    void remove_empty_cgroups();

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    const bridge::RuntimeDirectory& runtime_;
    Templates& templates_;
    SharedOutputs& shared_outputs_;
    MessageHandler& messages_;
    HandBacks& hand_backs_;
    Cancellations& cancellations_;
    Leftovers leftovers_;
    std::vector<std::string> old_cgroups_; ///< Of workers that are gone, but have left something running.
    std::optional<Seconds> clearing_since_;
};

} // namespace drover::workers
