#include "policy/deploy/progress.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/scaling/progress.hpp"

namespace drover::policy {
namespace {

Result deployed(const App& app, int generation) {
    int old_jobs = 0;
    for (const auto& [name, pool] : app.pools) {
        for (const auto& [id, worker] : pool.workers)
            old_jobs += worker.generation < generation && worker.phase == Phase::busy ? 1 : 0;
    }
    auto text = fmt::format("{}: now runs {} (generation {})", app.config.name, app.current.launch.directory,
                            app.current.id);
    if (old_jobs > 0)
        text += fmt::format("; still finishing {} on the old code", count_of(old_jobs, "job"));
    return {true, text};
}

std::optional<Result> result_for_app(const Host& host, const std::string& name, int generation,
                                     bool drained) {
    const auto found = host.apps.find(name);
    if (found == host.apps.end() || found->second.removed)
        return Result{false, name + ": removed by a reload during the deploy"};
    const App& app = found->second;
    if (app.current.id < generation) {
        if (host.stopping)
            return Result{false, name + ": not deployed, because the master is stopping"};
        if (app.refused.generation < generation)
            return std::nullopt;
        return Result{
            false, fmt::format("{}: {} is refused, because {} does not boot: {}", name, app.refused.directory,
                               app.is_proved_by_scheduler() ? "the app" : "a worker", app.refused.error)};
    }
    if (old_workers(app, generation, drained) == 0)
        return deployed(app, generation);
    for (const auto& [pool_name, pool] : app.pools) {
        if (pool.boot_failures >= boots_to_wait_for)
            return Result{
                false,
                fmt::format("{}/{}: the release booted once but now fails to, so some old workers stay: {}",
                            name, pool_name, pool.failure)};
    }
    return std::nullopt;
}

} // namespace

std::optional<Result> deploy_result(const Host& host, const Deploys& deploys, bool drained) {
    return join_results(deploys, [&](const std::string& app, int generation) {
        return result_for_app(host, app, generation, drained);
    });
}

std::optional<Result> join_results(const Deploys& deploys, const ResultOfDeploy& result_of) {
    bool succeeded = true;
    std::vector<std::string> lines;
    for (const auto& [name, generation] : deploys) {
        const auto result = result_of(name, generation);
        if (!result)
            return std::nullopt;
        succeeded = succeeded && result->succeeded;
        lines.push_back(result->text);
    }
    return Result{succeeded, join(lines, "\n")};
}

} // namespace drover::policy
