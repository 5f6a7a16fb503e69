#pragma once

// The processes that a worker's jobs have started.

#include "workers/worker_process.hpp"

namespace drover::workers {

/// Brings `worker.subprocesses` up to date, while the worker lives.
void note_subprocesses(WorkerProcess& worker);

/// Those that its running job has started, each after its parent.
std::vector<os::Process> subprocesses_of_job(const WorkerProcess& worker);

/// Private memory of the worker and the noted subprocesses that began during its job. Exact only if it is
/// above `limit`.
Bytes memory_held(const WorkerProcess& worker, Bytes limit);

/// One look at all the host's processes, shared by the workers that end together.
class ProcessTable {
public:
    explicit ProcessTable(const std::vector<os::Process>& processes = os::all_processes());

    /// What still runs of an ended worker's processes: its cgroup, its session, those that carry its token,
    /// those that were noted, and their descendants. Unless we `saw_it_end`, its session's number may be
    /// another's by now.
    std::vector<os::Process> remains_of(const WorkerInfo& worker, bool saw_it_end);
    /// Our descendants that carry any worker's token.
    std::vector<os::Process> marked_orphans();

private:
    const std::string& token_of(const os::Process& process);
    [[nodiscard]] std::vector<os::Process> with_descendants(std::vector<os::Process> found) const;

    std::map<pid_t, os::Process> processes_;
    std::multimap<pid_t, pid_t> children_;
    std::map<pid_t, std::string> tokens_;
};

} // namespace drover::workers
