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

} // namespace

bool is_slow_to_pop(const policy::Pool& pool, const policy::Worker& worker, Seconds now) {
    return worker.phase == policy::Phase::popping && now - worker.since > slow_pop + pool.config.work.rest;
}

std::vector<telemetry::Problem> problems_of(const policy::Pool& pool, const std::string& broker_error,
                                            const std::string& pop_error, Seconds now) {
    using enum telemetry::ProblemKind;
    std::vector<telemetry::Problem> found;
    if (pool.boot_failures > 0)
        found.push_back(
            {boot, fmt::format("cannot boot ({} in a row, next try in {}): {}",
                               count_of(pool.boot_failures, "failure"),
                               format_duration(std::max(0.0, pool.retry_at - now)), pool.failure)});
    else if (pool.crashes > 0 && now - pool.failed_at < policy::crashes_are_forgotten)
        found.push_back({crash, fmt::format("a worker died {} ago: {}", format_duration(now - pool.failed_at),
                                            pool.failure)});
    if (!pool.search_failure.empty() && pool.boot_failures == 0)
        found.push_back({other, "its depth is not known, since no worker boots to find its queues: " +
                                    pool.search_failure});
    if (!broker_error.empty())
        found.push_back({broker, broker_error});
    if (pool.maintenance)
        found.push_back({other, "the app is in maintenance mode, so no job starts until `artisan up`"});
    if (pool.short_of_memory)
        found.push_back({other, "not growing: the host is short of memory"});
    for (const auto& [text, reported] : pool.warnings) {
        if (now - reported < policy::warning_life)
            found.push_back({other, text});
    }
    const auto stuck = std::ranges::count_if(
        pool.workers, [&](const auto& entry) { return is_slow_to_pop(pool, entry.second, now); });
    if (stuck > 0)
        found.push_back({pop, count_of(stuck, "worker") + " stuck in a pop"});
    if (!pop_error.empty()) {
        found.push_back({pop, "workers cannot pop: " + pop_error});
        return found;
    }
    for (const auto& lane : pool.lanes) {
        if (lane.stalled() && found.size() < problem_limit)
            found.push_back(
                {other, fmt::format("{} seems to hold jobs, but the app hands out none", lane.config.name)});
    }
    return found;
}

} // namespace drover::master
