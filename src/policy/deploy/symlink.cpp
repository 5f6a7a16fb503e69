#include "policy/deploy/symlink.hpp"

#include "policy/deploy/rollout.hpp"
#include "policy/edit.hpp"

namespace drover::policy {
namespace {

constexpr Seconds between_rescues = 10;
/// By then the command that asked for a refused deploy has its answer.
constexpr Seconds refusal_is_reported = 1;

/// Boots fail, and either no worker is left or the release has been deleted. The latter can happen to an app
/// at zero workers, which has none to see a `queue:restart`.
bool needs_rescue(const App& app, const Disk& disk) {
    bool is_failing = false;
    bool has_ready_worker = false;
    for (const auto& [name, pool] : app.pools) {
        is_failing = is_failing || pool.boot_failures > 0;
        has_ready_worker = has_ready_worker || std::ssize(pool.workers) > pool.count(Phase::booting);
    }
    // The release that was rolled back is no rescue for a boot that may work again.
    const bool has_none_left = !has_ready_worker && !app.current.is_rollback();
    return is_failing && (has_none_left || !disk.has_artisan(app.current.launch.directory));
}

} // namespace

void follow_symlink(Ref<Host> host, Ref<App> ref, const Disk& disk, Seconds now) {
    App& app = edit(ref);
    const bool rescue = needs_rescue(app, disk);
    const auto& current = app.current.launch.directory;
    const bool refused_another = app.refused.generation != 0 && app.refused.directory != current;
    if (app.removed || !(app.config.follow_symlink || rescue || refused_another || app.current.is_rollback()))
        return;
    const auto target = disk.resolve(app.config.launch.directory);
    if (!target)
        return;
    if (refused_another && *target == current && now - app.refused.at > refusal_is_reported)
        app.refused = {};
    if (*target == current && app.current.is_rollback()) {
        app.current.instead_of.clear();
        edit(host).note(Level::info, app, nullptr, 0,
                        "the rollback has ended, since the app's directory leads to this release again",
                        Topic::deploy);
    }
    const Generation& newest = app.newest();
    if (*target == newest.launch.directory || (*target == newest.instead_of && !rescue))
        return;
    // A release that was refused is tried again only for a rescue, and only now and then.
    const bool was_refused = *target == app.refused.directory;
    if (rescue && (!was_refused || now - app.refused.at > between_rescues))
        request_deploy(app, *target, DeployCause::rescue);
    else if (app.config.follow_symlink && !was_refused)
        request_deploy(app, *target, DeployCause::follow_symlink);
}

} // namespace drover::policy
