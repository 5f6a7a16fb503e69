#include "policy/deploy/rollout.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "policy/workers/reports.hpp"

namespace drover::policy {
namespace {

using telemetry::Level;

constexpr const char* retry_cause = "the refused code boots now";

bool has_proved(const Pool& pool, int generation) {
    return pool.removed || std::ranges::any_of(pool.workers, [&](const auto& entry) {
               const Worker& worker = entry.second;
               return worker.generation == generation && worker.phase == Phase::waiting && !worker.leaving();
           });
}

void promote(Host& host, App& app) {
    app.current = *std::exchange(app.candidate, std::nullopt);
    app.refusal = {};
    for (auto& [name, pool] : app.pools) {
        pool.boot_failures = pool.crashes = 0;
        pool.warnings.clear();
        pool.retry_at = long_ago;
    }
    host.note(Level::info, app, nullptr, 0,
              fmt::format("generation {} boots, and replaces the old workers", app.current.id),
              telemetry::Topic::deploy);
}

} // namespace

int request_deploy(App& app, const std::string& directory, const std::string& cause) {
    const int id = app.next ? app.next->id : ++app.last_generation;
    app.next = Generation{id, app.config.launch, cause};
    app.next->launch.directory = directory;
    return id;
}

bool is_new_stamp(App& app, const std::string& stamp) {
    const bool first_report = !std::exchange(app.stamp_known, true);
    // Workers report at different moments, so an older stamp can arrive after a newer one.
    if (stamp.empty() || std::ranges::find(app.stamps, stamp) != app.stamps.end())
        return false;
    app.stamps.push_back(stamp);
    if (app.stamps.size() > 16)
        app.stamps.erase(app.stamps.begin());
    return !first_report;
}

void advance_rollout(Host& host, App& app) {
    if (host.stopping || app.removed) {
        app.candidate = app.next = std::nullopt;
        return;
    }
    if (app.candidate && std::ranges::all_of(app.pools, [&](const auto& entry) {
            return has_proved(entry.second, app.candidate->id);
        }))
        promote(host, app);
    if (!app.candidate && app.next) {
        app.candidate = std::exchange(app.next, std::nullopt);
        host.note(Level::info, app, nullptr, 0,
                  fmt::format("deploy ({}): trying generation {} from {}", app.candidate->cause,
                              app.candidate->id, app.candidate->launch.directory),
                  telemetry::Topic::deploy);
    }
}

void refuse_candidate(Host& host, App& app, const std::string& error, Seconds now) {
    const Generation refused = *std::exchange(app.candidate, std::nullopt);
    app.refusal = {refused.id, refused.launch.directory, error, now};
    host.note(Level::error, app, nullptr, 0,
              fmt::format("generation {} is refused, and the old workers stay: {}", refused.id, error),
              telemetry::Topic::deploy);
    if (refused.launch != app.current.launch)
        return;
    app.refusal.retry = refused.cause != retry_cause;
    // Deployed in place: the old code is gone, so the running workers cannot be replaced until a boot
    // succeeds.
    for (auto& [name, pool] : app.pools) {
        pool.boot_failures = std::max(pool.boot_failures, 1);
        pool.retry_at = now + backoff(pool.boot_failures);
        pool.failure = error;
    }
}

void retry_refused(App& app) {
    const bool all_boot = std::ranges::all_of(app.pools, [](const auto& entry) {
        return entry.second.boot_failures == 0 || entry.second.is_paused() || entry.second.removed;
    });
    if (all_boot && std::exchange(app.refusal.retry, false) && !app.candidate && !app.next)
        request_deploy(app, app.current.launch.directory, retry_cause);
}

bool takes_no_more_jobs(const Worker& worker) {
    return worker.leaving() &&
           (!worker.holds_slot() || (worker.phase == Phase::busy && !worker.dismissal_sent));
}

int old_workers(const App& app, int generation, bool include_finishing) {
    int count = 0;
    for (const auto& [name, pool] : app.pools) {
        for (const auto& [id, worker] : pool.workers)
            count +=
                worker.generation < generation && (include_finishing || !takes_no_more_jobs(worker)) ? 1 : 0;
    }
    return count;
}

} // namespace drover::policy
