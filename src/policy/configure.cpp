#include "policy/configure.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::policy {
namespace {

std::string size_of(const config::Pool& pool) {
    return pool.min_workers == pool.max_workers ? std::to_string(pool.max_workers)
                                                : fmt::format("{}..{}", pool.min_workers, pool.max_workers);
}

std::string differences(const config::Pool& before, config::Pool after) {
    std::vector<std::string> parts;
    if (size_of(before) != size_of(after))
        parts.push_back(fmt::format("workers {} -> {}", size_of(before), size_of(after)));
    if (before.queues != after.queues)
        parts.emplace_back("queues changed");
    if (before.balance != after.balance)
        parts.push_back(fmt::format("balance {} -> {}", name_of(before.balance), name_of(after.balance)));
    if (before.work != after.work)
        parts.emplace_back("worker options changed, so its workers are replaced");
    after.min_workers = before.min_workers;
    after.max_workers = before.max_workers;
    after.queues = before.queues;
    after.balance = before.balance;
    after.work = before.work;
    if (before != after)
        parts.emplace_back("limits changed");
    return join(parts, "; ");
}

void configure_pool(App& app, const config::Pool& config, Changes& changes) {
    const auto [entry, is_new] = app.pools.try_emplace(config.name);
    Pool& pool = entry->second;
    const auto change =
        is_new || pool.removed ? "added, workers " + size_of(config) : differences(pool.config, config);
    pool.scaled = pool.removed = false;
    if (change.empty())
        return;
    changes.lines.push_back(fmt::format("{}/{}: {}", app.config.name, config.name, change));
    if (!is_new && pool.config.work != config.work) {
        ++pool.revision;
        pool.boot_failures = pool.crashes = 0;
        pool.retry_at = long_ago;
    }
    // Workers learn these two limits as they are admitted.
    if (pool.config.max_jobs != config.max_jobs || pool.config.memory != config.memory) {
        for (auto& [id, worker] : pool.workers)
            worker.old_limits = true;
    }
    if (size_of(pool.config) != size_of(config))
        pool.peaks.clear();
    pool.config = config;
    build_lanes(app, pool);
}

/// Whether the newest generation lacks these settings, as it does after a refused reload.
bool lacks_settings(const App& app, config::Launch launch) {
    const auto& newest = (app.next ? *app.next : app.candidate ? *app.candidate : app.current).launch;
    launch.directory = newest.directory; // where a symlink points is for `restart` to act on
    return launch != newest;
}

void configure_app(Host& host, config::App config, const Resolver& resolve, Changes& changes) {
    const auto pools = std::exchange(config.pools, {});
    config.programs.clear();
    config.log = {};
    const auto [entry, is_new] = host.apps.try_emplace(config.name);
    App& app = entry->second;
    const auto before = std::exchange(app.config, config);
    if (is_new || std::exchange(app.removed, false)) {
        app.current = {++app.last_generation, config.launch, "start"};
        app.current.launch.directory = resolve(config.launch.directory);
    } else if (before.launch != config.launch || lacks_settings(app, config.launch)) {
        changes.deploys[config.name] = request_deploy(app, resolve(config.launch.directory), "reload");
        changes.lines.push_back(config.name +
                                ": directory, user, php, env or share_opcache changed, so it is deployed");
    } else if (before != config) {
        changes.lines.push_back(config.name + ": settings changed");
    }
    for (const auto& pool : pools)
        configure_pool(app, pool, changes);
    for (auto& [name, pool] : app.pools) {
        if (!pool.removed && std::ranges::find(pools, name, &config::Pool::name) == pools.end()) {
            pool.removed = true;
            changes.lines.push_back(
                fmt::format("{}/{}: removed; its workers finish their jobs", config.name, name));
        }
    }
    // A pool may now name a queue that another had found.
    for (auto& [name, pool] : app.pools) {
        if (pool.lanes.back().found)
            build_lanes(app, pool);
    }
}

} // namespace

Changes configure(Host& host, const config::Config& config, const Resolver& resolve) {
    Changes changes;
    if (std::exchange(host.max_workers, config.max_workers) != config.max_workers)
        changes.lines.push_back(fmt::format("max_workers: now {}", config.max_workers));
    for (const auto& app : config.apps)
        configure_app(host, app, resolve, changes);
    for (auto& [name, app] : host.apps) {
        if (app.removed || std::ranges::find(config.apps, name, &config::App::name) != config.apps.end())
            continue;
        app.removed = true;
        for (auto& entry : app.pools)
            entry.second.removed = true;
        changes.lines.push_back(name + ": removed; its workers finish their jobs");
    }
    return changes;
}

void scale(Pool& pool, int min_workers, int max_workers) {
    pool.config.min_workers = min_workers;
    pool.config.max_workers = max_workers;
    pool.scaled = true;
    pool.peaks.clear();
}

void set_default_queue(const App& app, Pool& pool, const std::string& name) {
    if (std::exchange(pool.default_queue, name) != name && pool.config.queues.empty())
        build_lanes(app, pool);
}

Post adopt_survivor(Host& host, const std::string& app_name, const std::string& pool_name, Seconds now) {
    const auto [app, new_app] = host.apps.try_emplace(app_name);
    if (new_app) {
        app->second.config.name = app_name;
        app->second.removed = true;
    }
    const auto [pool, new_pool] = app->second.pools.try_emplace(pool_name);
    if (new_pool) {
        pool->second.config.name = pool_name;
        pool->second.removed = true;
        build_lanes(app->second, pool->second);
    }
    Worker& worker = pool->second.workers[++host.last_worker];
    worker.id = host.last_worker;
    worker.born = now;
    worker.dismissed = Reason::detached;
    worker.enter(Phase::looking, now);
    return {&app->second, &pool->second, &worker};
}

void place_survivor(Post post, Seconds now) {
    queue_found(*post.app, *post.pool, post.worker->job.queue, now);
    if (const auto queue = post.pool->queues.find(post.worker->job.queue); queue != post.pool->queues.end())
        post.worker->lane = queue->second.lane;
}

} // namespace drover::policy
