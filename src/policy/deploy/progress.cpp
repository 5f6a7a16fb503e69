#include "policy/deploy/progress.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"

namespace drover::master {
namespace {

/// A command gives up after this many failed boots in a row. The master does not.
constexpr int boots_to_wait_for = 3;

const policy::Pool* find_pool(const policy::Host& host, const std::string& name) {
    const auto slash = name.find('/');
    const auto app = host.apps.find(name.substr(0, slash));
    if (app == host.apps.end())
        return nullptr;
    const auto pool = app->second.pools.find(name.substr(slash + 1));
    return pool == app->second.pools.end() ? nullptr : &pool->second;
}

Outcome app_outcome(const policy::Host& host, const std::string& name, int generation, bool drained) {
    const auto found = host.apps.find(name);
    if (found == host.apps.end() || found->second.removed)
        return control::Reply{control::failed, name + ": removed by a reload during the deploy"};
    const policy::App& app = found->second;
    if (app.current.id < generation) {
        if (host.stopping)
            return control::Reply{control::failed, name + ": not deployed, because the master is stopping"};
        if (app.refusal.generation < generation)
            return std::nullopt;
        return control::Reply{control::failed,
                              fmt::format("{}: {} is refused, because a worker does not boot: {}", name,
                                          app.refusal.directory, app.refusal.error)};
    }
    if (policy::old_workers(app, generation, drained) == 0) {
        int busy = 0;
        for (const auto& [pool_name, pool] : app.pools) {
            for (const auto& [id, worker] : pool.workers)
                busy += worker.generation < generation && worker.phase == policy::Phase::busy ? 1 : 0;
        }
        return control::Reply{
            control::done,
            fmt::format("{}: now runs {} (generation {}){}", name, app.current.launch.directory,
                        app.current.id,
                        busy > 0 ? "; still finishing " + count_of(busy, "job") + " on the old code" : "")};
    }
    for (const auto& [pool_name, pool] : app.pools) {
        if (pool.boot_failures >= boots_to_wait_for)
            return control::Reply{
                control::failed,
                fmt::format("{}/{}: the release booted once but does not now, so some old workers stay: {}",
                            name, pool_name, pool.failure)};
    }
    return std::nullopt;
}

} // namespace

Outcome deploy_outcome(const policy::Host& host, const std::map<std::string, int>& deploys, bool drained) {
    int status = control::done;
    std::vector<std::string> lines;
    for (const auto& [name, generation] : deploys) {
        const auto outcome = app_outcome(host, name, generation, drained);
        if (!outcome)
            return std::nullopt;
        status = std::max(status, outcome->status);
        lines.push_back(outcome->text);
    }
    return control::Reply{status, join(lines, "\n")};
}

Outcome change_outcome(const policy::Host& host, const std::vector<std::string>& pools) {
    for (const auto& name : pools) {
        const policy::Pool* pool = find_pool(host, name);
        if (!pool || host.stopping)
            continue;
        int ready = 0;
        bool outdated = false;
        for (const auto& [id, worker] : pool->workers) {
            ready += worker.phase != policy::Phase::booting && !worker.leaving() ? 1 : 0;
            const bool has_no_place =
                pool->removed || pool->config.max_workers == 0 || worker.revision != pool->revision;
            outdated = outdated || (has_no_place && !policy::takes_no_more_jobs(worker));
        }
        if (!outdated && ready >= std::min(pool->size, pool->config.min_workers))
            continue;
        if (pool->boot_failures < boots_to_wait_for && pool->crashes < boots_to_wait_for)
            return std::nullopt;
        return control::Reply{
            control::failed,
            fmt::format("{}: the change stands, but its new workers fail: {}", name, pool->failure)};
    }
    return control::Reply{};
}

bool is_paused(const policy::Host& host, const std::vector<std::string>& pools) {
    return std::ranges::all_of(pools, [&](const auto& name) {
        const policy::Pool* pool = find_pool(host, name);
        return !pool || !pool->is_paused() || std::ranges::all_of(pool->workers, [](const auto& entry) {
            return !entry.second.holds_slot() || policy::takes_no_more_jobs(entry.second);
        });
    });
}

} // namespace drover::master
