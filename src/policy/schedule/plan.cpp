#include "policy/schedule/plan.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/backoff.hpp"

namespace drover::policy {
namespace {

/// A PHP process that has not called in by then is stuck. It has not been told what to do, so it can be
/// killed.
constexpr Seconds attach_timeout = 30;
constexpr Seconds between_failed_boots = 10;
constexpr Seconds between_failed_claims = 1;
/// The host that has run the last minute asks for the next one first, so that the tasks stay on one host. One
/// that has a problem asks last.
constexpr Seconds claim_delay = 3;

bool runs_minutes(const App* app) {
    return app != nullptr && !app->removed && app->config.schedule.enabled;
}

Seconds delay_in_minute(const Schedule& schedule, const App& app) {
    if (!app.config.schedule.on_one_host || schedule.ran_last_minute)
        return 0;
    return schedule.problem.empty() ? claim_delay : 2 * claim_delay;
}

/// Its minutes may yet fall to the next run. A boot without a time limit is not waited for.
bool is_starting_minute(const Schedule& schedule, const App& app) {
    const RunStage last_stage = app.config.boot_timeout > 0 ? RunStage::booting : RunStage::starting;
    return std::ranges::any_of(schedule.runs, [&](const auto& entry) {
        const Run& run = entry.second;
        return run.kind == RunKind::minute && run.stage <= last_stage && !run.end;
    });
}

bool is_stuck(const Run& run, const App* app, Seconds now) {
    if (run.stage == RunStage::starting)
        return now - run.started > attach_timeout;
    const Seconds boot_timeout = app ? app->config.boot_timeout : attach_timeout;
    const bool has_no_task = run.stage == RunStage::booting || run.kind == RunKind::listing;
    return has_no_task && boot_timeout > 0 && now - run.started > boot_timeout;
}

void review_runs(Schedule& schedule, const Host& host, const App* app, Seconds now, SchedulePlan& plan) {
    for (auto& [token, run] : schedule.runs) {
        // Time in which the master itself stood still is not the run's fault.
        const bool is_overdue = is_stuck(run, app, now) && now - host.stalled_until > attach_timeout;
        const bool is_unwanted = host.stopping && run.kind == RunKind::listing;
        if (is_overdue)
            run.fatal_error = "it was still booting after the boot_timeout";
        if (host.stopping_now || is_overdue || is_unwanted)
            plan.kill.push_back(token);
        const bool is_outdated = host.stopping || !runs_minutes(app) || run.generation != app->current.id;
        if (run.may_repeat() && is_outdated && !run.is_interrupted && !run.end) {
            run.is_interrupted = true;
            plan.interrupt.push_back(token);
        }
    }
}

Run new_run(RunKind kind, const DueMinutes& minutes, const App& app, Seconds now) {
    return {.kind = kind, .minutes = minutes, .generation = app.current.id, .started = now};
}

bool needs_proof(const Schedule& schedule, const App& app) {
    if (!app.is_proved_by_scheduler() || !app.candidate || app.listed_generation == app.candidate->id)
        return false;
    const auto is_proving = [&](const auto& entry) {
        return entry.second.kind == RunKind::listing && entry.second.generation == app.candidate->id;
    };
    return std::ranges::none_of(schedule.runs, is_proving);
}

void plan_minute(Schedule& schedule, const App& app, Clocks clocks, SchedulePlan& plan) {
    // Cron or a program may have run the present minute.
    if (schedule.minutes.last == 0)
        schedule.minutes.last = clocks.minute();
    const auto due = due_minutes(schedule.minutes, clocks.minute());
    if (!due || clocks.now < schedule.retry_at || is_starting_minute(schedule, app))
        return;
    if (schedule.runs.size() >= run_limit)
        return set_problem(schedule, fmt::format("{} earlier runs have not ended", run_limit), clocks.now);
    if (!app.config.schedule.on_one_host)
        return plan.starts.push_back(new_run(RunKind::minute, *due, app, clocks.now));
    if (clocks.unix_time - start_of(due->last) >= delay_in_minute(schedule, app))
        plan.claim = due->last;
}

} // namespace

SchedulePlan plan_schedule(Schedule& schedule, const Host& host, const App* app, Clocks clocks) {
    SchedulePlan plan;
    review_runs(schedule, host, app, clocks.now, plan);
    if (schedule.granted && (host.stopping || !runs_minutes(app)))
        schedule.given_back = std::exchange(schedule.granted, std::nullopt);
    if (!runs_minutes(app)) {
        schedule.minutes = {};
        schedule.rest = {};
        schedule.problem.clear();
        schedule.other_host.clear();
        return plan;
    }
    if (!app->config.schedule.on_one_host)
        schedule.other_host.clear();
    if (host.stopping) {
        schedule.minutes.stopping_until = clocks.minute();
        return plan;
    }
    if (needs_proof(schedule, *app)) {
        plan.starts.push_back(run_on_request(RunKind::listing, "", *app, clocks));
        plan.starts.back().generation = app->candidate->id;
    }
    if (app->config.schedule.only_proves)
        return plan;
    if (const auto granted = std::exchange(schedule.granted, std::nullopt))
        plan.starts.push_back(new_run(RunKind::minute, *granted, *app, clocks.now));
    else
        plan_minute(schedule, *app, clocks, plan);
    if (const auto rest = std::exchange(schedule.rest, {});
        rest.minute == clocks.minute() && schedule.runs.size() < run_limit) {
        const DueMinutes minute{rest.minute, rest.minute, rest.minute};
        plan.starts.push_back(new_run(RunKind::rest_of_minute, minute, *app, clocks.now));
        plan.starts.back().cadence = rest.cadence;
    }
    return plan;
}

Seconds time_to_next_minute(const Schedule& schedule, const App& app, Clocks clocks) {
    const Seconds delay = delay_in_minute(schedule, app);
    const Seconds time = start_of(minute_at(clocks.unix_time - delay) + 1) + delay - clocks.unix_time;
    return schedule.retry_at > clocks.now ? std::min(time, schedule.retry_at - clocks.now) : time;
}

Run run_on_request(RunKind kind, const std::string& task, const App& app, Clocks clocks) {
    const Minute minute = clocks.minute();
    Run run = new_run(kind, {minute, minute, minute}, app, clocks.now);
    run.task = task;
    return run;
}

bool has_current_listing(const Schedule& schedule, const App& app, Clocks clocks) {
    return schedule.listed_generation == app.current.id && schedule.listed_in == clocks.minute();
}

void run_attached(Schedule& schedule, Run& run, int pid) {
    run.stage = RunStage::booting;
    run.pid = pid;
    if (run.kind == RunKind::minute)
        minutes_started(schedule.minutes, run.minutes);
}

void set_problem(Schedule& schedule, const std::string& problem, Seconds now) {
    if (schedule.problem.empty())
        schedule.problem_since = now;
    schedule.problem = problem;
}

void run_failed_to_boot(Schedule& schedule, const Run& run, const std::string& how, Seconds now) {
    minutes_not_run(schedule.minutes, run.minutes);
    if (std::exchange(schedule.ran_last_minute, false))
        schedule.given_back = run.minutes;
    // The run of an earlier master ends if it finds that master gone, which says nothing of the app.
    if (run.generation == 0)
        return;
    schedule.retry_at = now + between_failed_boots;
    set_problem(schedule, "`schedule:run` " + how, now);
}

void claim_granted(Schedule& schedule, Minute minute, Minute previous) {
    MinuteRecord shared = schedule.minutes;
    shared.last = previous;
    schedule.granted = due_minutes(shared, minute).value_or(DueMinutes{minute, minute, previous});
    schedule.ran_last_minute = true;
    schedule.other_host.clear();
}

void claim_refused(Schedule& schedule, Minute minute, const std::string& other_host) {
    minutes_started(schedule.minutes, {minute, minute, minute - 1});
    schedule.ran_last_minute = false;
    schedule.other_host = other_host;
    schedule.problem.clear();
}

void claim_failed(Schedule& schedule, const std::string& why, Seconds now) {
    schedule.retry_at = now + between_failed_claims;
    schedule.other_host.clear();
    set_problem(schedule, "it cannot ask the fleet which host runs it: " + why, now);
}

void adopt_fleet_tasks(Schedule& schedule, std::vector<Task> tasks) {
    for (Task& task : tasks) {
        const Task* own = schedule.find_task(task.name);
        task.counts = own ? own->counts : decltype(task.counts){};
        if (own && own->last && (!task.last || own->last->started > task.last->started))
            task.last = own->last;
    }
    schedule.tasks = std::move(tasks);
}

const StaleMutex* next_mutex_to_free(Schedule& schedule, Clocks clocks) {
    auto& mutexes = schedule.stale_mutexes;
    std::erase_if(mutexes, [&](const StaleMutex& each) { return each.expires < clocks.unix_time; });
    const auto first = std::ranges::min_element(mutexes, {}, &StaleMutex::retry_at);
    return first == mutexes.end() || first->retry_at > clocks.now ? nullptr : &*first;
}

void mutex_tried(Schedule& schedule, const std::string& owner, bool was_asked, Seconds now) {
    auto& mutexes = schedule.stale_mutexes;
    const auto mutex = std::ranges::find(mutexes, owner, &StaleMutex::owner);
    if (mutex == mutexes.end())
        return;
    if (was_asked) {
        mutexes.erase(mutex);
        return;
    }
    // Each try boots the app, so the waits are longer than usual.
    constexpr double slower = 6;
    ++mutex->failures;
    mutex->retry_at = now + slower * backoff(mutex->failures);
}

bool is_busy(const Schedule& schedule) {
    const auto& mutexes = schedule.stale_mutexes;
    const bool has_failed = std::ranges::any_of(mutexes, [](const auto& each) { return each.failures > 0; });
    return !schedule.runs.empty() || (!mutexes.empty() && !has_failed);
}

std::string describe(const std::string& task, const TaskResult& result) {
    const auto duration = format_duration(result.duration);
    switch (result.outcome) {
    case TaskOutcome::done:
        return fmt::format("{} is done, after {}", task, duration);
    case TaskOutcome::unknown:
        return fmt::format("{} has ended after {}, with a status that could not be seen", task, duration);
    case TaskOutcome::failed:
    case TaskOutcome::died:
        return fmt::format("{} {} after {}: {}", task, name_of(result.outcome), duration, result.error);
    case TaskOutcome::skipped:
    case TaskOutcome::missed:
        break;
    }
    return fmt::format("{} was {}: {}", task, name_of(result.outcome), result.error);
}

} // namespace drover::policy
