#include "workers/subprocesses/leftovers.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::workers {

void Leftovers::add(const WorkerProcess& worker, bool saw_it_end, Seconds now) {
    const Seconds timeout = worker.ref.pool->config.leftover_timeout;
    if (timeout == 0 || worker.state().jobs == 0)
        return;
    // Workers that leave within one second share their first look.
    entries_.push_back(
        {worker, saw_it_end, worker.ref.origin(), {.timeout = timeout, .next_look = std::ceil(now)}});
}

void Leftovers::review(Seconds now) {
    std::optional<ProcessTable> ours;
    std::optional<ProcessTable> all;
    for (auto next = entries_.begin(); next != entries_.end();) {
        const auto entry = next++;
        if (now < entry->watch.next_look)
            continue;
        // A child's orphans pass to us, so only an earlier master's worker needs a look at the whole host.
        auto& table = entry->worker.is_child ? ours : all;
        if (!table)
            table.emplace(entry->worker.is_child ? os::descendants_of(getpid()) : os::all_processes());
        if (look(*entry, *table, now))
            entries_.erase(entry);
    }
    for (const Entry& entry : entries_)
        ticker_.tick_within(entry.watch.next_look - now);
}

bool Leftovers::look(Entry& entry, ProcessTable& table, Seconds now) {
    const auto found = table.remains_of(entry.worker, entry.saw_it_end);
    const auto& before = entry.worker.subprocesses;
    policy::LeftoverSample sample{.processes = static_cast<int>(found.size())};
    for (const auto& process : found) {
        sample.cpu_time += os::cpu_time_of(process.pid);
        if (std::ranges::find(before, process.pid, &os::Process::pid) == before.end())
            sample.has_new_process = true;
    }
    entry.worker.subprocesses = found;
    const auto verdict = policy::review_leftovers(entry.watch, sample, now);
    if (verdict == policy::LeftoverVerdict::hang_up) {
        for (const auto& process : found)
            os::send_signal(process, SIGHUP);
        events_.add(Level::info, entry.origin,
                    fmt::format("sent HUP to {} that its finished jobs left running, idle for {}",
                                count_of(sample.processes, "task"), format_duration(entry.watch.timeout)));
    }
    return verdict != policy::LeftoverVerdict::look_again;
}

} // namespace drover::workers
