#include "policy/scaling/pauses.hpp"

#include "policy/edit.hpp"

namespace drover::policy {

void set_pause(Pauses& pauses, const App& app, const Pool* pool, bool paused) {
    const auto& whole = app.config.name;
    if (!pool)
        std::erase_if(pauses, [&](const auto& name) { return name.starts_with(whole + "/"); });
    // To resume one pool of a paused app leaves each of the others paused.
    if (pool && !paused && pauses.contains(whole)) {
        pauses.erase(whole);
        for (const auto& entry : app.pools)
            pauses.insert(PoolId{whole, entry.first}.text());
    }
    const auto name = pool ? PoolId{whole, pool->config.name}.text() : whole;
    if (paused)
        pauses.insert(name);
    else
        pauses.erase(name);
}

bool is_paused_without_end(const Pauses& pauses, const PoolId& pool) {
    return pauses.contains(pool.app) || pauses.contains(pool.text());
}

void apply_pauses(Ref<Host> host, const Pauses& pauses, const PausesByApp& holds) {
    for (auto& [name, app] : edit(host).apps) {
        app.holds.pauses = holds.contains(name) ? holds.at(name) : std::vector<Pause>();
        for (auto& [pool_name, pool] : app.pools)
            pool.paused =
                is_paused_without_end(pauses, {name, pool_name}) || pauses_pool(app.holds.pauses, pool_name);
    }
}

} // namespace drover::policy
