// `drover restart` and `drover releases`. policy/deploy/rollout decides whether a deploy is accepted.

#include <algorithm>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "os/files.hpp"
#include "programs/supervisor.hpp"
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
                                    "a deploy takes a whole app; name only " + target.app->config.name);
    return {target.app};
}

Dispatcher::Progress deploy(const Call& call, HostRef host, const policy::Programs& programs) {
    policy::Deploys deploys;
    for (const auto app : apps_to_deploy(host, call))
        deploys[app->config.name] = policy::request_deploy(app, os::resolve(app->config.launch.directory),
                                                           policy::DeployCause::restart);
    return progress_of(
        [host, &programs, deploys, drained = call.request.wait_drained]() -> std::optional<policy::Result> {
            const auto runs_old_code = [&](const auto& entry) {
                return deploys.contains(entry.second.app) && policy::has_outgoing(entry.second);
            };
            if (drained && std::ranges::any_of(programs, runs_old_code))
                return std::nullopt;
            return policy::deploy_result(*host, deploys, drained);
        });
}

std::set<std::string> releases_in_use(const policy::App& app, const workers::Supervisor& workers,
                                      const programs::Supervisor& programs) {
    const auto of_programs = programs.releases_of(app.config.name);
    std::set<std::string> releases(of_programs.begin(), of_programs.end());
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
    return releases;
}

} // namespace

void add_deploy_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                         const workers::Supervisor& workers, programs::Supervisor& programs) {
    dispatcher.answer_when_done("restart", [host, &events, &programs](const Call& call) {
        if (!program_named_by(host, programs.state(), call).empty())
            return restart_program(call, host, events, programs);
        return deploy(call, host, programs.state());
    });

    dispatcher.answer_at_once("releases", [host, &workers, &programs](const Call& call) {
        std::set<std::string> releases;
        for (const auto app : find_apps(host, call))
            releases.merge(releases_in_use(*app, workers, programs));
        return join({releases.begin(), releases.end()}, "\n");
    });
}

} // namespace drover::master
