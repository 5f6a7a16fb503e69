#include "policy/deploy/watch.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/deploy/rollback.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/deploy/verdict.hpp"
#include "policy/edit.hpp"
#include "policy/holds/allowance.hpp"

namespace drover::policy {
namespace {

constexpr int unproven_at_once = 4;
/// An unproven job that runs for longer makes way, so that long jobs do not stall a deploy.
constexpr Seconds unproven_patience = 5;
/// For the jobs that still run on a bad release, so that the report can list them.
constexpr Seconds wait_for_last_jobs = 10;
constexpr std::size_t watched_class_limit = 1000;
constexpr std::size_t listed_job_limit = 50;

bool is_at_stage(const App& app, WatchStage stage) {
    return app.watch && app.watch->stage == stage;
}

WatchedClass total_of(const Watch& watch) {
    WatchedClass total;
    for (const auto& [job_class, seen] : watch.classes) {
        total.passed += seen.passed;
        total.failed += seen.failed;
    }
    return total;
}

std::string describe_class(const std::string& job_class, const WatchedClass& seen, const char* remark) {
    return fmt::format("{} failed {} of {}, {}: {}", job_class, seen.failed,
                       count_of(seen.passed + seen.failed, "job"), remark, seen.error);
}

std::string describe_blame(const Watch& watch, const std::string& job_class) {
    return describe_class(job_class, watch.classes.at(job_class), "and used to pass");
}

std::vector<std::string> failed_job_lines(const Watch& watch) {
    std::vector<std::string> lines{
        "These attempts failed meanwhile. `drover failed` lists those with no tries left:"};
    for (const auto& job : watch.failed_jobs)
        lines.push_back("  " + job);
    if (const auto more = watch.failed_attempts - std::ssize(watch.failed_jobs); more > 0)
        lines.push_back(fmt::format("  and {} more", more));
    return lines;
}

void end_watch(Host& host, const App& app, Watch& watch, bool passed, const std::string& summary,
               const std::vector<std::string>& details = {}) {
    watch.stage = WatchStage::ended;
    watch.passed = passed;
    watch.report = app.config.name + ": " + summary;
    for (const auto& line : details)
        watch.report.append("\n").append(line);
    host.note(passed ? Level::info : Level::error, app, nullptr, 0, summary, Topic::deploy);
}

void end_with_verdict(Host& host, const App& app, Watch& watch, const std::string& outcome) {
    std::vector<std::string> details;
    details.reserve(watch.blamed.size());
    for (const auto& job_class : watch.blamed)
        details.push_back(describe_blame(watch, job_class));
    std::ranges::copy(failed_job_lines(watch), std::back_inserter(details));
    end_watch(host, app, watch, false, fmt::format("jobs fail on {}, {}", watch.directory, outcome), details);
}

void pass_watch(Host& host, const App& app, Watch& watch) {
    const WatchedClass total = total_of(watch);
    const auto runs = fmt::format("now runs {} (generation {})", watch.directory, app.current.id);
    const auto span = format_duration(watch.length);
    if (total.passed + watch.failed_attempts == 0)
        return end_watch(
            host, app, watch, true,
            fmt::format("{}; the watch saw no job end in {}, so it could not check the release", runs, span));

    std::vector<std::string> remarks;
    for (const auto& [job_class, seen] : watch.classes) {
        if (seen.failed == 0 || remarks.size() == listed_job_limit)
            continue;
        const char* remark = "but had not run before, so there is nothing to compare with";
        if (used_to_pass(app.releases.before, job_class, seen.error))
            remark = "which may be chance";
        else if (app.releases.before.contains(job_class))
            remark = "but was failing already";
        remarks.push_back(describe_class(job_class, seen, remark));
    }
    if (const auto retries = watch.failed_attempts - total.failed; retries > 0)
        remarks.push_back(count_of(retries, "later attempt") +
                          " failed too; only a job's first failure is judged");
    end_watch(host, app, watch, true,
              fmt::format("{}; in the watch of {}, {} passed and {} failed", runs, span,
                          count_of(total.passed, "job"), total.failed),
              remarks);
}

/// A deploy of another release that is under way may be the fix, so it goes ahead of a rollback.
void leave_bad_release(App& app, Watch& watch) {
    watch.awaits_later_deploy = app.newest().launch.directory != watch.directory;
    if (watch.awaits_later_deploy) {
        watch.rollback_generation = app.newest().id;
        return;
    }
    // A later deploy that was refused has turned the symlink on.
    const bool has_moved_on = app.refused.generation > watch.generation;
    const auto symlink_target = has_moved_on ? app.refused.directory : watch.directory;
    watch.rollback_generation = request_rollback(app, watch.way_back, symlink_target);
}

/// Returns whether the release has been found bad.
bool judge_release(Host& host, App& app, Watch& watch, bool is_over, Seconds now) {
    watch.blamed = classes_to_blame(app.releases.before, watch.classes, is_over);
    if (watch.blamed.empty())
        return false;

    host.note(Level::error, app, nullptr, 0,
              "the watch has failed: " + describe_blame(watch, watch.blamed[0]), Topic::deploy);
    app.releases.blamed.insert(watch.blamed.begin(), watch.blamed.end());
    if (watch.way_back.empty()) {
        const auto& earlier = app.releases.earlier;
        const auto why =
            earlier.empty() ? "it was deployed in place, so there is no release to go back to"
                            : "this release was running before the command. `drover rollback` goes back to " +
                                  earlier.back();
        end_with_verdict(host, app, watch, "and it still serves: " + why);
        return true;
    }
    watch.stage = WatchStage::going_back;
    watch.condemned_at = now;
    leave_bad_release(app, watch);
    return true;
}

void begin_watching(Host& host, App& app, Watch& watch, Seconds now) {
    Releases& releases = app.releases;
    // `follow_symlink` or `queue:restart` may have deployed the release before the command came.
    if (!releases.earlier.empty() && releases.switched_at >= watch.began - same_deploy_span)
        watch.way_back = releases.earlier.back();
    else
        begin_records_in_place(app);
    watch.first_generation = releases.first_generation;
    watch.stage = WatchStage::watching;
    watch.began = now;
    host.note(Level::info, app, nullptr, 0,
              fmt::format("watching the jobs of generation {} for {}", app.current.id,
                          format_duration(watch.length)),
              Topic::deploy);
}

void finish_going_back(Host& host, App& app, Watch& watch, Seconds now) {
    if (app.current.id < watch.rollback_generation && app.current.launch.directory == watch.directory) {
        if (app.refused.generation < watch.rollback_generation)
            return;
        if (watch.awaits_later_deploy)
            return leave_bad_release(app, watch);
        return end_with_verdict(host, app, watch,
                                fmt::format("and it still serves, because {} does not boot: {}",
                                            watch.way_back, app.refused.error));
    }
    // The workers of a release that has come in between are not to blame.
    watch.rollback_generation = std::min(watch.rollback_generation, app.current.id);
    const int last_jobs = count_workers(
        app, [&](const Worker& worker) { return is_condemned(app, worker) && worker.holds_slot(); });
    if (last_jobs > 0 && now - watch.condemned_at < wait_for_last_jobs)
        return;
    const auto& release = app.current.launch.directory;
    if (release != watch.way_back)
        return end_with_verdict(host, app, watch, "and a later deploy has brought " + release);
    end_with_verdict(
        host, app, watch,
        fmt::format("so the workers are back on {}. Drover has not moved the app's symlink", release));
}

std::optional<Result> watch_result(const Host& host, const std::string& app, int generation, bool drained) {
    const auto found = host.apps.find(app);
    if (found == host.apps.end())
        return Result{false, app + ": removed by a reload during the watch"};
    const auto& watch = found->second.watch;
    if (!watch || watch->generation != generation)
        return Result{false, app + ": a later watch has begun; see the log for how this one ended"};
    if (watch->stage != WatchStage::ended)
        return std::nullopt;
    if (!watch->passed)
        return Result{false, watch->report};

    // As for any deploy, no old worker may be left that could start a job.
    const auto deployed = deploy_result(host, {{app, generation}}, drained);
    return deployed && deployed->succeeded ? Result{true, watch->report} : deployed;
}

} // namespace

int request_watched_deploy(Ref<App> ref, const std::string& directory, Seconds length, Seconds now) {
    const int generation = request_deploy(ref, directory, DeployCause::restart);
    edit(ref).watch = Watch{.generation = generation, .directory = directory, .length = length, .began = now};
    return generation;
}

std::optional<Result> watched_deploy_result(const Host& host, const Deploys& deploys, bool drained) {
    return join_results(deploys, [&](const std::string& app, int generation) {
        return watch_result(host, app, generation, drained);
    });
}

void advance_watch(Host& host, App& app, Seconds now) {
    if (!app.watch || app.watch->stage == WatchStage::ended)
        return;
    Watch& watch = *app.watch;
    if (host.stopping || app.removed)
        return end_watch(host, app, watch, false,
                         host.stopping ? "the watch has ended early, because the master is stopping"
                                       : "removed by a reload during the watch");
    if (watch.stage == WatchStage::going_back)
        return finish_going_back(host, app, watch, now);

    if (app.current.id < watch.generation) {
        if (const auto refused = deploy_result(host, {{app.config.name, watch.generation}}, false)) {
            watch.stage = WatchStage::ended;
            watch.report = refused->text;
        }
        return;
    }
    if (app.current.launch.directory != watch.directory)
        return end_watch(host, app, watch, false,
                         fmt::format("the watch of {} has ended early, because the workers now run {}",
                                     watch.directory, app.current.launch.directory));
    if (watch.stage == WatchStage::deploying)
        return begin_watching(host, app, watch, now);
    if (now - watch.began < watch.length || judge_release(host, app, watch, true, now))
        return;
    end_blame_of_passed_classes(app.releases, watch);
    pass_watch(host, app, watch);
}

void record_attempt(Host& host, App& app, const Worker& worker, const AttemptEnd& end) {
    const bool failed = end.ending == Ending::failed;
    if (!failed && end.ending != Ending::passed)
        return;
    const auto name = record_name(worker.job.name);
    const bool is_of_present = worker.generation >= app.releases.first_generation;
    // Without a release to go back to, the old workers may be running the watched code too.
    const bool is_of_earlier =
        app.watch && is_watching(app) && !app.watch->way_back.empty() && !app.releases.follows_bad_release;
    if (!end.is_repeated_failure && (is_of_present || is_of_earlier))
        add_attempt(is_of_present ? app.releases.present : app.releases.before, name, end);

    const bool is_watched = is_watching(app) && is_of_present;
    if (!app.watch || !(is_watched || (has_watch(app) && is_condemned(app, worker))))
        return;
    Watch& watch = *app.watch;
    watch.failed_attempts += failed ? 1 : 0;
    if (failed && watch.failed_jobs.size() < listed_job_limit)
        watch.failed_jobs.push_back(describe(worker.job));
    if (end.is_repeated_failure ||
        (watch.classes.size() >= watched_class_limit && !watch.classes.contains(name)))
        return;
    WatchedClass& seen = watch.classes[name];
    ++(failed ? seen.failed : seen.passed);
    if (!failed)
        return;
    seen.error = end.error;
    if (is_watched)
        judge_release(host, app, watch, false, end.at);
}

bool has_watch(const App& app) {
    return app.watch && app.watch->stage != WatchStage::ended;
}

bool is_watching(const App& app) {
    return is_at_stage(app, WatchStage::watching);
}

bool is_going_back(const App& app) {
    return app.watch && app.watch->stage == WatchStage::going_back &&
           app.current.id < app.watch->rollback_generation;
}

bool is_condemned(const App& app, const Worker& worker) {
    if (!app.watch)
        return false;
    const Watch& watch = *app.watch;
    // If the release before does not boot, the bad one is all that there is.
    const bool has_way_back =
        watch.stage == WatchStage::going_back || app.current.id >= watch.rollback_generation;
    return has_way_back && worker.generation >= watch.first_generation &&
           worker.generation < watch.rollback_generation;
}

std::set<std::string> unproven_classes(const App& app) {
    std::set<std::string> classes;
    if (!is_watching(app))
        return classes;
    for (const auto& entry : app.releases.before) {
        if (is_unproven(app, entry.first))
            classes.insert(entry.first);
    }
    return classes;
}

bool is_unproven(const App& app, const std::string& job_class) {
    if (!app.watch || !is_watching(app) || !used_to_pass(app.releases.before, record_name(job_class)))
        return false;
    const auto seen = app.watch->classes.find(record_name(job_class));
    return seen == app.watch->classes.end() || seen->second.passed == 0;
}

std::int64_t unproven_allowance(const App& app, Seconds now) {
    if (!is_watching(app))
        return unlimited;
    const int under_way = count_workers(app, [&](const Worker& worker) {
        if (worker.generation < app.releases.first_generation)
            return false;
        if (worker.permit && worker.permit->group)
            return is_unproven(app, worker.permit->job_class);
        return worker.phase == Phase::busy && now - worker.job.started < unproven_patience &&
               is_unproven(app, worker.job.name);
    });
    return std::max(0, unproven_at_once - under_way);
}

std::optional<Seconds> next_watch_change(const App& app, Seconds now) {
    if (!app.watch || !is_watching(app))
        return std::nullopt;
    return std::max(now, app.watch->began + app.watch->length);
}

} // namespace drover::policy
