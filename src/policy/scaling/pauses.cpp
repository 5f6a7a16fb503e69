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

void apply_pauses(Ref<Host> host, const Pauses& pauses) {
    for (const PoolRef ref : pools_of(host))
        edit(ref.pool).paused = pauses.contains(ref.app->config.name) || pauses.contains(ref.id().text());
}

} // namespace drover::policy
