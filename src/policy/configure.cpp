#include "policy/configure.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/secrets.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/edit.hpp"
#include "policy/holds/limits.hpp"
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
    const auto& newest = app.newest().launch;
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
    configure_limits(app);
    if (is_new || app.removed) {
        app.removed = false;
        ++app.last_generation;
        app.current = {app.last_generation, config.launch, DeployCause::start};
        app.current.launch.directory = resolve(config.launch.directory);
    } else if (before.launch != config.launch || lacks_settings(app, config.launch)) {
        changes.deploys[config.name] =
            request_deploy(app, resolve(config.launch.directory), DeployCause::reload);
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

Changes configure(Ref<Host> state, const config::Config& config, const Resolver& resolve) {
    Host& host = edit(state);
    Changes changes;
    if (host.max_workers != config.max_workers)
        changes.lines.push_back(fmt::format("max_workers: now {}", config.max_workers));
    host.max_workers = config.max_workers;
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

void scale(Ref<Pool> ref, int min_workers, int max_workers) {
    Pool& pool = edit(ref);
    pool.config.min_workers = min_workers;
    pool.config.max_workers = max_workers;
    pool.scaled = true;
    pool.peaks.clear();
}

void connection_resolved(PoolRef ref, const std::string& connection, const std::string& place,
                         const std::string& default_queue) {
    Pool& pool = edit(ref.pool);
    pool.connection = connection;
    pool.place = place;
    pool.search_failure.clear();
    // A pool that version 0.1.0 has handed over has no place until its own next boot.
    for (auto& [name, other] : edit(ref.app).pools) {
        if (other.connection == connection && other.depth != Depth::pending &&
            other.place.value_or("").empty())
            other.place = place;
    }
    if (pool.default_queue == default_queue)
        return;
    pool.default_queue = default_queue;
    if (pool.config.queues.empty())
        build_lanes(*ref.app, pool);
}

void withhold_secrets(Ref<Host> host, config::Config& config) {
    config::withhold_secrets(config, edit(host).secrets);
}

void adopt_rules_of_file(Ref<Host> state, config::Config file) {
    Host& host = edit(state);
    config::withhold_secrets(file, host.secrets);
    for (auto& [name, app] : host.apps) {
        for (config::Launch* launch : {&app.config.launch, &app.current.launch})
            launch->withheld = config::withheld_from(launch->user, host.secrets);
        const auto in_file = std::ranges::find(file.apps, name, &config::App::name);
        app.config.names_user = in_file == file.apps.end() || in_file->names_user;
    }
}

config::Launch launch_like(const Host& host, WorkerRef ref, const std::string& release, const Account& user) {
    auto launch = ref.app->generation_of(*ref.worker).launch;
    // The app has moved to another user since this worker began, and its variables are that user's.
    if (launch.user.uid != user.uid) {
        launch.env.clear();
        launch.withheld.merge(config::withheld_from(user, host.secrets));
    }
    launch.directory = release;
    launch.user = user;
    return launch;
}

} // namespace drover::policy
