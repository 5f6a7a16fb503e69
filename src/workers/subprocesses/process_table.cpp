#include "workers/subprocesses/process_table.hpp"

#include <algorithm>
#include <set>

#include "config/environment.hpp"
#include "os/clock.hpp"
#include "os/processes/cgroup.hpp"
#include "os/users.hpp"

namespace drover::workers {
namespace {

constexpr std::size_t noted_limit = 1000;
constexpr Seconds age_precision = 0.011;

std::vector<os::Process> live_subprocesses(const WorkerProcess& worker) {
    auto found =
        worker.cgroup.empty() ? os::descendants_of(worker.process.pid) : os::members_of(worker.cgroup);
    std::erase_if(found, [&](const os::Process& process) { return process.pid == worker.process.pid; });
    for (const auto& earlier : worker.subprocesses) {
        if (std::ranges::find(found, earlier.pid, &os::Process::pid) == found.end() &&
            os::is_running(earlier))
            found.push_back(earlier);
    }
    found.resize(std::min(found.size(), noted_limit));
    return found;
}

bool began_during_job(const WorkerProcess& worker, const os::Process& process) {
    return os::age_of(process) <= os::now() - worker.state().job.started + age_precision;
}

} // namespace

void note_subprocesses(WorkerProcess& worker) {
    worker.subprocesses = live_subprocesses(worker);
}

std::vector<os::Process> subprocesses_of_job(const WorkerProcess& worker) {
    auto found = live_subprocesses(worker);
    std::erase_if(found, [&](const os::Process& process) {
        return process.zombie || !began_during_job(worker, process);
    });
    std::ranges::stable_sort(found, {}, &os::Process::started);
    return found;
}

Bytes memory_held(const WorkerProcess& worker, Bytes limit) {
    const auto sum = [&](Bytes (*measure)(pid_t)) {
        Bytes total = measure(worker.process.pid);
        for (const auto& process : worker.subprocesses)
            total += began_during_job(worker, process) ? measure(process.pid) : 0;
        return total;
    };
    const Bytes at_most = sum(os::anonymous_memory);
    if (at_most <= limit)
        return at_most;
    const os::FileRightsOf rights(worker.user);
    return sum(os::own_share_of_memory);
}

ProcessTable::ProcessTable(const std::vector<os::Process>& processes) {
    for (const auto& process : processes) {
        processes_[process.pid] = process;
        children_.emplace(process.parent, process.pid);
    }
}

const std::string& ProcessTable::token_of(const os::Process& process) {
    const auto [entry, is_new] = tokens_.try_emplace(process.pid);
    if (is_new)
        entry->second = os::initial_variable(process.pid, config::token_variable);
    return entry->second;
}

std::vector<os::Process> ProcessTable::with_descendants(std::vector<os::Process> found) const {
    std::set<pid_t> seen;
    std::erase_if(found, [&](const os::Process& process) { return !seen.insert(process.pid).second; });
    for (std::size_t i = 0; i < found.size(); ++i) {
        for (auto [child, end] = children_.equal_range(found[i].pid); child != end; ++child) {
            if (seen.insert(child->second).second)
                found.push_back(processes_.at(child->second));
        }
    }
    // A job can have started this very master, which then carries its token.
    std::erase_if(found,
                  [](const os::Process& process) { return process.zombie || process.pid == getpid(); });
    return found;
}

std::vector<os::Process> ProcessTable::remains_of(const WorkerInfo& worker, bool saw_it_end) {
    auto found = worker.cgroup.empty() ? std::vector<os::Process>() : os::members_of(worker.cgroup);
    // A session keeps its leader's pid from reuse only while it has members.
    const auto same_pid = processes_.find(worker.process.pid);
    const bool session_is_its_own =
        saw_it_end && (same_pid == processes_.end() || same_pid->second.started == worker.process.started);
    const pid_t own_pid = getpid();
    for (const auto& [pid, process] : processes_) {
        // A child's orphans pass to us, so no other process's environment needs to be read.
        const bool may_be_orphan =
            process.started >= worker.process.started && (!worker.is_child || process.parent == own_pid);
        if (may_be_orphan && ((session_is_its_own && process.session == worker.process.pid) ||
                              token_of(process) == worker.token))
            found.push_back(process);
    }
    for (const auto& noted : worker.subprocesses) {
        if (const auto now = processes_.find(noted.pid);
            now != processes_.end() && now->second.started == noted.started)
            found.push_back(now->second);
    }
    return with_descendants(std::move(found));
}

std::vector<os::Process> ProcessTable::marked_orphans() {
    const auto inherited = token_of(processes_[getpid()]);
    std::vector<os::Process> found;
    for (auto [child, end] = children_.equal_range(getpid()); child != end; ++child) {
        const auto& process = processes_.at(child->second);
        if (const auto& token = token_of(process); !token.empty() && token != inherited)
            found.push_back(process);
    }
    return with_descendants(std::move(found));
}

} // namespace drover::workers
