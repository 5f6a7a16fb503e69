// `drover restart`, `drover rollback` and `drover releases`. policy/deploy/rollout decides whether a deploy
// is accepted.

#include <algorithm>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "master/release_file.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "policy/deploy/watch.hpp"
#include "programs/supervisor.hpp"
#include "schedule/scheduler.hpp"
#include "workers/supervisor.hpp"

namespace drover::master {
namespace {

std::vector<policy::Ref<policy::App>> apps_to_deploy(HostRef host, const Call& call) {
    auto apps = apps_visible_to(host, call.uid);
    std::erase_if(apps, [](auto app) { return app->removed; });
    if (call.request.all)
        return apps;
    if (call.request.target.empty() && apps.size() > 1)
        throw control::CommandError(control::bad_usage, "there are several apps, so name one or pass --all");
    const Target target = find_target(host, call);
    if (target.pool)
        throw control::CommandError(control::bad_usage,
                                    "a deploy applies to a whole app; name only " + target.app->config.name);
    return {target.app};
}

Dispatcher::Progress deploy(const Call& call, HostRef host, const policy::Programs& programs,
                            const schedule::Scheduler& scheduler) {
    const auto apps = apps_to_deploy(host, call);
    Seconds watch = 0;
    for (const auto app : apps)
        watch = watch_length_of(call, *app);
    policy::Deploys deploys;
    for (const auto app : apps) {
        const auto release = os::resolve(app->config.launch.directory);
        deploys[app->config.name] = watch > 0
                                        ? policy::request_watched_deploy(app, release, watch, os::now())
                                        : policy::request_deploy(app, release, policy::DeployCause::restart);
    }
    const auto result_of = watch > 0 ? policy::watched_deploy_result : policy::deploy_result;
    return progress_of([host, &programs, &scheduler, deploys, result_of,
                        drained = call.request.wait_drained]() -> std::optional<policy::Result> {
        const auto runs_old_code = [&](const auto& entry) {
            return deploys.contains(entry.second.app) &&
                   (policy::has_outgoing(entry.second) || policy::has_only_tasks(entry.second));
        };
        const auto has_old_tasks = [&](const auto& entry) {
            const auto app = host->apps.find(entry.first);
            return app != host->apps.end() && scheduler.has_run_before(entry.first, app->second.current.id);
        };
        if (drained &&
            (std::ranges::any_of(programs, runs_old_code) || std::ranges::any_of(deploys, has_old_tasks)))
            return std::nullopt;
        return result_of(*host, deploys, drained);
    });
}

Dispatcher::Progress roll_back(const Call& call, HostRef host) {
    const Target target = find_target(host, call);
    const auto name = target.app->config.name;
    if (target.pool)
        throw control::CommandError(control::bad_usage,
                                    "a rollback applies to a whole app; name only " + name);
    if (const auto why = policy::obstacle_to_rollback(*target.app, local_disk()); !why.empty())
        throw control::CommandError(control::failed, name + ": cannot roll back: " + why);

    const auto release = target.app->releases.earlier.back();
    const auto live = os::resolve(target.app->config.launch.directory);
    const policy::Deploys deploys{{name, policy::request_rollback(target.app, release, live)}};
    const auto remark = live == release ? ""
                                        : "\nthe app's symlink still leads to " + live +
                                              "; the next deploy ends the rollback";
    return progress_of([host, deploys, remark] {
        auto result = policy::deploy_result(*host, deploys, false);
        if (result && result->succeeded)
            result->text += remark;
        return result;
    });
}

std::set<std::string> releases_in_use(const policy::App& app, const workers::Supervisor& workers,
                                      const programs::Supervisor& programs,
                                      const schedule::Scheduler& scheduler) {
    const auto of_programs = programs.releases_of(app.config.name);
    std::set<std::string> releases(of_programs.begin(), of_programs.end());
    for (const auto& release : scheduler.releases_of(app.config.name))
        releases.insert(release);
    for (const auto& [name, pool] : app.pools) {
        for (const auto& entry : pool.workers)
            releases.insert(workers.processes().at(entry.first).release);
    }
    if (app.removed)
        return releases;
    // The web server runs the live release even if Drover has refused it.
    releases.insert(os::resolve(app.config.launch.directory));
    releases.insert(app.current.launch.directory);
    if (app.candidate)
        releases.insert(app.candidate->launch.directory);
    if (app.next)
        releases.insert(app.next->launch.directory);
    if (app.watch && policy::has_watch(app) && !app.watch->way_back.empty())
        releases.insert(app.watch->way_back);
    return releases;
}

} // namespace

Seconds watch_length_of(const Call& call, const policy::App& app) {
    refuse_mistyped_options(call.request, {"watch"});
    const Seconds length = duration_in(call.request, "watch");
    if (length > 0 && policy::has_watch(app))
        throw control::CommandError(
            control::failed,
            app.config.name + ": an earlier deploy is still being watched; try again once that has ended");
    return length;
}

void add_deploy_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                         const workers::Supervisor& workers, programs::Supervisor& programs,
                         const schedule::Scheduler& scheduler) {
    dispatcher.answer_when_done("restart", [host, &events, &programs, &scheduler](const Call& call) {
        if (program_named_by(host, programs.state(), call).empty())
            return deploy(call, host, programs.state(), scheduler);
        if (call.request.options.contains("watch"))
            throw control::CommandError(control::bad_usage, "a program has no jobs to watch; name an app");
        return restart_program(call, host, events, programs);
    });

    dispatcher.answer_when_done("rollback", [host](const Call& call) { return roll_back(call, host); });

    dispatcher.answer_at_once("releases", [host, &workers, &programs, &scheduler](const Call& call) {
        std::set<std::string> releases;
        for (const auto app : find_apps(host, call))
            releases.merge(releases_in_use(*app, workers, programs, scheduler));
        return join({releases.begin(), releases.end()}, "\n");
    });
}

} // namespace drover::master
