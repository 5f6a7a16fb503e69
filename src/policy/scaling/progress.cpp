#include "policy/scaling/progress.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "policy/deploy/rollout.hpp"

namespace drover::policy {
namespace {

const Pool* pool_named(const Host& host, const PoolId& id) {
    const auto app = host.apps.find(id.app);
    if (app == host.apps.end() || !app->second.pools.contains(id.pool))
        return nullptr;
    return &app->second.pools.at(id.pool);
}

bool is_as_configured(const Pool& pool) {
    int ready = 0;
    for (const auto& [id, worker] : pool.workers) {
        const bool has_to_go =
            pool.removed || pool.config.max_workers == 0 || worker.revision != pool.revision;
        if (has_to_go && !takes_no_more_jobs(worker))
            return false;
        ready += worker.phase != Phase::booting && !worker.leaving() ? 1 : 0;
    }
    return ready >= std::min(pool.size, pool.config.min_workers);
}

bool has_outdated_workers(const Pool& pool) {
    return std::ranges::any_of(pool.workers,
                               [&](const auto& entry) { return entry.second.revision != pool.revision; });
}

} // namespace

std::optional<Result> change_result(const Host& host, const std::vector<PoolId>& pools) {
    for (const auto& id : pools) {
        const Pool* pool = pool_named(host, id);
        if (!pool || host.stopping || is_as_configured(*pool))
            continue;
        if (pool->boot_failures < boots_to_wait_for && pool->crashes < boots_to_wait_for)
            return std::nullopt;
        return Result{false, fmt::format("{}: the change is applied, but its new workers fail: {}", id.text(),
                                         pool->failure)};
    }
    return Result{};
}

bool has_pause_taken_effect(const Host& host, const std::vector<PoolId>& pools) {
    const auto can_start_job = [](const auto& entry) {
        return entry.second.holds_slot() && !takes_no_more_jobs(entry.second);
    };
    return std::ranges::all_of(pools, [&](const PoolId& id) {
        const Pool* pool = pool_named(host, id);
        return !pool || !pool->is_paused() || std::ranges::none_of(pool->workers, can_start_job);
    });
}

PoolSettings pool_settings(const Host& host) {
    PoolSettings settings;
    each_pool(host, [&](const App& app, const Pool& pool) {
        settings[{app.config.name, pool.config.name}] = pool.removed ? config::Pool{} : pool.config;
    });
    return settings;
}

std::vector<PoolId> pools_to_wait_for(const Host& host, const PoolSettings& before) {
    std::vector<PoolId> pools;
    for (const auto& [id, settings] : pool_settings(host)) {
        const bool has_changed = !before.contains(id) || before.at(id) != settings;
        if (has_changed || has_outdated_workers(*pool_named(host, id)))
            pools.push_back(id);
    }
    return pools;
}

} // namespace drover::policy
