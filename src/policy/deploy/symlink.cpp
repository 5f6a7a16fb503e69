#include "policy/deploy/symlink.hpp"

#include <algorithm>
#include <filesystem>

#include "policy/deploy/rollout.hpp"

namespace drover::master {
namespace {

constexpr Seconds between_rescues = 10;

/// Its release was pruned, as can happen to an app at zero, which has no worker to see a `queue:restart`; or
/// no worker runs and none can boot.
bool needs_rescue(const policy::App& app) {
    bool failing = false;
    bool serving = false;
    for (const auto& [name, pool] : app.pools) {
        failing = failing || pool.boot_failures > 0;
        serving = serving || std::ranges::any_of(pool.workers, [](const auto& entry) {
                      return entry.second.phase != policy::Phase::booting;
                  });
    }
    std::error_code unreadable;
    return failing &&
           (!serving || !std::filesystem::exists(app.current.launch.directory + "/artisan", unreadable));
}

} // namespace

void follow_symlink(policy::App& app, Seconds now) {
    const bool rescue = needs_rescue(app);
    const auto& current = app.current.launch.directory;
    const bool refused_another = app.refusal.generation != 0 && app.refusal.directory != current;
    if (app.removed || !(app.config.follow_symlink || rescue || refused_another))
        return;
    std::error_code missing; // as it is for a moment during `ln -sfn`
    const std::string target = std::filesystem::canonical(app.config.launch.directory, missing);
    // Rolled back. By now the command that asked for the deploy has its answer.
    if (refused_another && target == current && now - app.refusal.at > 1)
        app.refusal = {};
    const auto& newest = app.next ? *app.next : app.candidate ? *app.candidate : app.current;
    if (missing || target == newest.launch.directory)
        return;
    if (target == app.refusal.directory ? rescue && now - app.refusal.at > between_rescues
                                        : rescue || app.config.follow_symlink)
        policy::request_deploy(app, target, rescue ? "the present release cannot boot" : "follow_symlink");
}

} // namespace drover::master
