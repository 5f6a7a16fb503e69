#include "policy/state.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace drover::policy {

const char* name_of(Phase phase) {
    switch (phase) {
    case Phase::booting:
        return "booting";
    case Phase::waiting:
        return "standby";
    case Phase::looking:
    case Phase::idle:
        return "idle";
    case Phase::busy:
        return "busy";
    }
    return "";
}

const char* name_of(Reason reason) {
    switch (reason) {
    case Reason::none:
        return "";
    case Reason::deploy:
        return "deploy";
    case Reason::reload:
        return "reload";
    case Reason::max_jobs:
        return "max_jobs";
    case Reason::max_time:
        return "max_time";
    case Reason::memory:
        return "memory";
    case Reason::surplus:
        return "surplus";
    case Reason::pause:
        return "pause";
    case Reason::stop:
        return "stop";
    case Reason::detached:
        return "detached";
    case Reason::boot_timeout:
        return "boot_timeout";
    case Reason::pop_timeout:
        return "pop_timeout";
    case Reason::exit_timeout:
        return "exit_timeout";
    case Reason::stop_timeout:
        return "stop_timeout";
    case Reason::stop_now:
        return "stop_now";
    case Reason::kill_memory:
        return "kill_memory";
    case Reason::hung:
        return "hung";
    case Reason::timeout:
        return "timeout";
    case Reason::quit:
        return "quit";
    case Reason::boot_failed:
        return "boot_failed";
    case Reason::crash:
        return "crash";
    }
    return "";
}

Seconds bounded_wait(Seconds estimate, Seconds due, Seconds unix_time) {
    return std::max(0.0, due > 0 ? std::clamp(estimate, unix_time - due - 1, unix_time - due) : estimate);
}

Seconds QueueState::oldest_wait(Seconds now, Seconds unix_time) const {
    return waiting > 0 ? bounded_wait(backlog.oldest_wait(now), oldest, unix_time) : 0;
}

std::int64_t Pool::waiting() const {
    std::int64_t sum = 0;
    for (const Lane& lane : lanes)
        sum += lane.waiting;
    return sum;
}

std::map<std::string, int> Pool::running_by_queue() const {
    std::map<std::string, int> running;
    for (const auto& [id, worker] : workers) {
        if (worker.phase == Phase::busy)
            ++running[worker.job.queue];
    }
    return running;
}

std::string reason_for_size(const Host& host, const Pool& pool, bool grew) {
    const auto& config = pool.config;
    if (host.stopping || pool.removed || pool.is_paused())
        return host.stopping  ? "the master is stopping"
               : pool.removed ? "the pool is removed"
                              : "the pool is paused";
    if (pool.depth == Depth::pending)
        return "the first boot";
    if (config.min_workers == config.max_workers && pool.size == config.max_workers)
        return "its size is fixed";
    const auto running = std::ranges::count_if(
        pool.workers, [](const auto& entry) { return entry.second.phase == Phase::busy; });
    if (!grew && pool.waiting() == 0 && !pool.short_of_memory)
        return fmt::format("{} running, and no more were needed within the idle_timeout of {}", running,
                           format_duration(config.idle_timeout));
    return fmt::format("{} running, {} waiting{}", running,
                       pool.depth == Depth::known ? std::to_string(pool.waiting()) : "an unknown number",
                       pool.short_of_memory ? "; the host is short of memory"
                       : config.fleet_max_workers > 0 && pool.fleet.slots.wanted > pool.size
                           ? "; at fleet_max_workers"
                       : pool.fleet.demand.wanted > 0 && pool.fleet.hosts > 1 ? "; shared with other hosts"
                       : pool.size == config.max_workers                      ? "; at max_workers"
                       : pool.size == config.min_workers                      ? "; at min_workers"
                                                                              : "");
}

std::string describe(const Job& job) {
    return fmt::format("{} (id {}, attempt {})", job.name, job.id, job.attempt);
}

} // namespace drover::policy
