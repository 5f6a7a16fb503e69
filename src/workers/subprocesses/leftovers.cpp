#include "workers/subprocesses/leftovers.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::master {
namespace {

/// Of one core. An idle browser's timers use a little.
constexpr double idle_share = 0.02;

} // namespace

void Leftovers::add(const WorkerProcess& worker, Seconds now) {
    const auto& [app, pool, state] = worker.post;
    if (pool->config.leftover_timeout == 0 || state->jobs == 0)
        return;
    // Workers that leave within one second share their first look.
    entries_.push_back({worker,
                        worker.end && !worker.end->unwatched,
                        {Level::info, app->config.name, pool->config.name, state->pid},
                        pool->config.leftover_timeout,
                        std::ceil(now)});
}

void Leftovers::review(Seconds now) {
    std::optional<ProcessTable> ours;
    std::optional<ProcessTable> all;
    std::erase_if(entries_, [&](Entry& entry) {
        if (now < entry.look_at)
            return false;
        // A child's orphans pass to us, so only an earlier master's worker needs a look at the whole host.
        auto& table = entry.worker.is_child ? ours : all;
        if (!table)
            table.emplace(entry.worker.is_child ? os::descendants_of(getpid()) : os::all_processes());
        return look(entry, *table, now);
    });
    for (const Entry& entry : entries_)
        context_.plan_within(entry.look_at - now);
}

bool Leftovers::look(Entry& entry, ProcessTable& table, Seconds now) {
    const auto found = table.remains_of(entry.worker, entry.saw_it_end);
    const auto before = std::exchange(entry.worker.subprocesses, found);
    Seconds cpu_time = 0;
    bool has_new = false;
    for (const auto& process : found) {
        cpu_time += os::cpu_time_of(process.pid);
        has_new = has_new || std::ranges::find(before, process.pid, &os::Process::pid) == before.end();
    }
    const auto earlier = std::exchange(entry.cpu_time, cpu_time);
    entry.look_at = now + entry.timeout;
    if (found.empty() || !earlier || has_new || std::abs(cpu_time - *earlier) > idle_share * entry.timeout)
        return found.empty();
    for (const auto& process : found)
        os::send_signal(process, SIGHUP);
    entry.label.text = fmt::format("sent HUP to {} that its finished jobs left running, idle for {}",
                                   count_of(std::ssize(found), "task"), format_duration(entry.timeout));
    context_.note(entry.label);
    return true;
}

} // namespace drover::master
