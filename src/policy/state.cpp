#include "policy/state.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace drover::policy {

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
    case Reason::idle_memory:
        return "idle_memory";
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
    case Reason::cancelled:
        return "cancelled";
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

std::vector<Reason> exit_reasons() {
    std::vector<Reason> reasons;
    for (int i = 1; i <= static_cast<int>(Reason::crash); ++i)
        reasons.push_back(static_cast<Reason>(i));
    return reasons;
}

Seconds bounded_wait(Seconds estimate, Seconds due, Seconds unix_time) {
    if (due > 0)
        estimate = std::clamp(estimate, unix_time - due - 1, unix_time - due);
    return std::max(0.0, estimate);
}

Seconds QueueState::oldest_wait(Seconds now, Seconds unix_time) const {
    return ready() > 0 ? bounded_wait(backlog.oldest_wait(now), oldest, unix_time) : 0;
}

std::int64_t QueueState::held_jobs() const {
    std::int64_t jobs = 0;
    for (const auto& [id, group] : held)
        jobs += group.jobs;
    return std::max<std::int64_t>(0, jobs - releasable);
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

int Pool::count(Phase phase) const {
    const auto is_in_phase = [&](const auto& entry) { return entry.second.phase == phase; };
    return static_cast<int>(std::ranges::count_if(workers, is_in_phase));
}

bool App::is_proved_by_scheduler() const {
    return config.schedule.enabled &&
           std::ranges::all_of(pools, [](const auto& entry) { return entry.second.removed; });
}

const Generation& App::newest() const {
    if (next)
        return *next;
    return candidate ? *candidate : current;
}

std::string describe(const Job& job) {
    return fmt::format("{} (id {}, attempt {})", job.name, job.id, job.attempt);
}

} // namespace drover::policy
