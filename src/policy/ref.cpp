#include "policy/ref.hpp"

#include <utility>

#include "policy/edit.hpp"

namespace drover::policy {

Ref<App> find_app(Ref<Host> host, const std::string& name) {
    if (!host->apps.contains(name))
        return {};
    return edit(host).apps.at(name);
}

PoolRef find_pool(Ref<Host> host, const PoolId& id) {
    auto& apps = edit(host).apps;
    const auto app = apps.find(id.app);
    if (app == apps.end())
        return {};
    const auto pool = app->second.pools.find(id.pool);
    if (pool == app->second.pools.end())
        return {};
    return {app->second, pool->second};
}

WorkerRef get_worker(Ref<Host> host, const PoolId& pool, WorkerId id) {
    App& app = edit(host).apps.at(pool.app);
    Pool& its_pool = app.pools.at(pool.pool);
    return {app, its_pool, its_pool.workers.at(id)};
}

std::vector<Ref<App>> apps_of(Ref<Host> host) {
    std::vector<Ref<App>> apps;
    for (auto& [name, app] : edit(host).apps)
        apps.emplace_back(app);
    return apps;
}

std::vector<PoolRef> pools_of(Ref<App> app) {
    std::vector<PoolRef> pools;
    for (auto& [name, pool] : edit(app).pools)
        pools.push_back({app, pool});
    return pools;
}

std::vector<PoolRef> pools_of(Ref<Host> host) {
    std::vector<PoolRef> pools;
    each_pool(edit(host), [&](App& app, Pool& pool) { pools.push_back({app, pool}); });
    return pools;
}

std::vector<Event> take_events(Ref<Host> host) {
    return std::exchange(edit(host).events, {});
}

} // namespace drover::policy
