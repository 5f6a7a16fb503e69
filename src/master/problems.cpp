#include "master/problems.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/workers/exits.hpp"
#include "policy/workers/reports.hpp"

namespace drover::master {
namespace {

constexpr Seconds slow_pop = 3;
/// A pool may have thousands of queues.
constexpr std::size_t problem_limit = 20;

std::optional<telemetry::Problem> failure_of(const policy::Pool& pool, Seconds now) {
    using enum telemetry::ProblemKind;
    const bool has_crashed = pool.crashes > 0 && now - pool.failed_at < policy::crashes_are_forgotten;
    if (pool.boot_failures == 0 && !has_crashed)
        return std::nullopt;
    const auto& why = pool.failure;
    const auto age = format_duration(now - pool.failed_at);
    if (pool.boot_failures == 0)
        return {{crash, fmt::format("a worker died {} ago: {}", age, why), "a worker died: " + why}};
    // A paused pool does not try again, so the cause may be long gone.
    if (pool.is_paused())
        return {{other, fmt::format("its last boot, {} ago, failed: {}", age, why),
                 "its last boot before the pause failed: " + why}};
    const auto text =
        fmt::format("cannot boot ({} in a row, next try in {}): {}", count_of(pool.boot_failures, "failure"),
                    format_duration(std::max(0.0, pool.retry_at - now)), why);
    return {{boot, text, "cannot boot: " + why}};
}

} // namespace

bool is_slow_to_pop(const policy::Pool& pool, const policy::Worker& worker, Seconds now) {
    return worker.phase == policy::Phase::popping && now - worker.since > slow_pop + pool.config.work.rest;
}

std::vector<telemetry::Problem> problems_of(const policy::Pool& pool, const std::string& broker_error,
                                            const std::string& pop_error, Seconds now) {
    using enum telemetry::ProblemKind;
    std::vector<telemetry::Problem> found;
    if (const auto failure = failure_of(pool, now))
        found.push_back(*failure);
    if (!pool.search_failure.empty() && pool.boot_failures == 0)
        found.push_back(
            {other, "its waiting jobs cannot be counted, because no worker boots to find its queues: " +
                        pool.search_failure});
    if (!broker_error.empty())
        found.push_back({broker, broker_error});
    if (pool.maintenance)
        found.push_back({maintenance, "the app is in maintenance mode, so no job starts until `artisan up`"});
    if (pool.short_of_memory)
        found.push_back({other, "not growing: the host is short of memory"});
    for (const auto& [text, reported] : pool.warnings) {
        if (now - reported < policy::warning_life)
            found.push_back({other, text});
    }
    const auto stuck = std::ranges::count_if(
        pool.workers, [&](const auto& entry) { return is_slow_to_pop(pool, entry.second, now); });
    if (stuck > 0)
        found.push_back({pop, count_of(stuck, "worker") + " stuck while fetching a job"});
    if (!pop_error.empty()) {
        found.push_back({pop, "workers cannot fetch jobs: " + pop_error});
        return found;
    }
    for (const auto& lane : pool.lanes) {
        if (lane.stalled() && found.size() < problem_limit)
            found.push_back({other, fmt::format("{} seems to have jobs, but the workers get none from it",
                                                lane.config.name)});
    }
    return found;
}

} // namespace drover::master
