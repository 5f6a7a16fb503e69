#include "policy/deploy/rollout.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/backoff.hpp"
#include "policy/deploy/rollback.hpp"
#include "policy/edit.hpp"
#include "policy/holds/breaker.hpp"

namespace drover::policy {
namespace {

const char* describe(DeployCause cause) {
    switch (cause) {
    case DeployCause::start:
        return "start";
    case DeployCause::reload:
        return "reload";
    case DeployCause::restart:
        return "restart";
    case DeployCause::restart_stamp:
        return "queue:restart";
    case DeployCause::follow_symlink:
        return "follow_symlink";
    case DeployCause::rescue:
        return "the present release cannot boot";
    case DeployCause::retry:
        return "the release that was refused boots now";
    case DeployCause::join_fleet:
        return "to join the fleet";
    case DeployCause::fleet_command:
        return "restart --fleet";
    case DeployCause::fleet_order:
        return "the fleet";
    case DeployCause::rollback:
        return "rollback";
    }
    return "";
}

bool has_booted(const Pool& pool, int generation) {
    return pool.removed || std::ranges::any_of(pool.workers, [&](const auto& entry) {
               const Worker& worker = entry.second;
               return worker.generation == generation && worker.phase == Phase::standby && !worker.leaving();
           });
}

bool has_booted_in_every_pool(const App& app, const Generation& generation) {
    if (app.is_proved_by_scheduler())
        return app.listed_generation == generation.id;
    return std::ranges::all_of(app.pools,
                               [&](const auto& entry) { return has_booted(entry.second, generation.id); });
}

void accept_candidate(Host& host, App& app, Generation candidate, Seconds now) {
    const Generation before = std::exchange(app.current, std::move(candidate));
    app.candidate.reset();
    app.refused = {};
    for (auto& [name, pool] : app.pools) {
        pool.boot_failures = 0;
        pool.crashes = 0;
        pool.warnings.clear();
        pool.retry_at = long_ago;
    }
    host.note(Level::info, app, nullptr, 0,
              fmt::format("generation {} boots, and replaces the old workers", app.current.id),
              Topic::deploy);
    release_accepted(host, app, before, now);
    retry_breakers(app, now);
}

/// Only a deploy that someone has meant as one ends a rollback.
bool continues_rollback(const Generation& newest, const std::string& directory, DeployCause cause) {
    if (cause == DeployCause::reload)
        return directory == newest.instead_of;
    return newest.is_rollback() && (cause == DeployCause::retry || cause == DeployCause::join_fleet);
}

} // namespace

int request_deploy(Ref<App> ref, const std::string& directory, DeployCause cause) {
    App& app = edit(ref);
    if (!app.next)
        ++app.last_generation;
    const int id = app.next ? app.next->id : app.last_generation;
    Generation generation{id, app.config.launch, cause};
    generation.launch.directory = directory;
    if (const Generation& newest = app.newest(); continues_rollback(newest, directory, cause)) {
        generation.launch.directory = newest.launch.directory;
        generation.instead_of = newest.instead_of;
    }
    app.next = std::move(generation);
    return id;
}

void advance_rollout(Host& host, App& app, Seconds now) {
    if (host.stopping || app.removed) {
        app.candidate.reset();
        app.next.reset();
        return;
    }
    if (app.candidate && has_booted_in_every_pool(app, *app.candidate))
        accept_candidate(host, app, *app.candidate, now);
    if (!app.candidate && app.next) {
        const auto text = fmt::format("deploy ({}): trying generation {} from {}", describe(app.next->cause),
                                      app.next->id, app.next->launch.directory);
        app.candidate = std::exchange(app.next, std::nullopt);
        host.note(Level::info, app, nullptr, 0, text, Topic::deploy);
    }
}

void refuse_candidate(Host& host, App& app, const std::string& error, Seconds now) {
    const Generation candidate = *std::exchange(app.candidate, std::nullopt);
    app.refused = {candidate.id, candidate.launch.directory, error, now};
    host.note(Level::error, app, nullptr, 0,
              fmt::format("generation {} is refused, and the old workers stay: {}", candidate.id, error),
              Topic::deploy);
    if (candidate.launch != app.current.launch)
        return;
    app.refused.retry = candidate.cause != DeployCause::retry;
    // Deployed in place: the old code is gone, so the running workers cannot be replaced until a boot
    // succeeds.
    for (auto& [name, pool] : app.pools) {
        pool.boot_failures = std::max(pool.boot_failures, 1);
        pool.retry_at = now + backoff(pool.boot_failures);
        pool.failure = error;
    }
}

void listing_ended(Ref<Host> host, Ref<App> ref, int generation, const Result& result, Seconds now) {
    App& app = edit(ref);
    if (!app.is_proved_by_scheduler() || !app.candidate || app.candidate->id != generation)
        return;
    if (result.succeeded)
        app.listed_generation = generation;
    else
        refuse_candidate(edit(host), app, result.text, now);
}

void scheduler_booted(Ref<App> app, Seconds started) {
    if (app->is_proved_by_scheduler() && started > app->refused.at)
        retry_refused(edit(app));
}

void retry_refused(App& app) {
    const bool all_boot = std::ranges::all_of(app.pools, [](const auto& entry) {
        return entry.second.boot_failures == 0 || entry.second.is_paused() || entry.second.removed;
    });
    if (!all_boot || !app.refused.retry)
        return;
    app.refused.retry = false;
    if (!app.is_deploying())
        request_deploy(app, app.current.launch.directory, DeployCause::retry);
}

bool takes_no_more_jobs(const Worker& worker) {
    const bool is_in_last_job = worker.phase == Phase::busy && !worker.dismissal_sent;
    return worker.leaving() && (!worker.holds_slot() || is_in_last_job);
}

int old_workers(const App& app, int generation, bool include_finishing) {
    int count = 0;
    for (const auto& [name, pool] : app.pools) {
        for (const auto& [id, worker] : pool.workers) {
            if (worker.generation < generation && (include_finishing || !takes_no_more_jobs(worker)))
                ++count;
        }
    }
    return count;
}

} // namespace drover::policy
