#include "schedule/view.hpp"

#include <cmath>

#include "telemetry/log/log_format.hpp"

namespace drover::schedule {
namespace {

Seconds to_milliseconds(Seconds span) {
    return std::round(span * 1000) / 1000;
}

Json time_or_null(Seconds unix_time) {
    return unix_time > 0 ? Json(telemetry::format_time(unix_time)) : Json();
}

/// The latest thing that has happened to it, or null.
Json outcome_of(const policy::Task& task, bool is_running) {
    if (is_running)
        return "running";
    if (!task.missed.empty())
        return name_of(policy::TaskOutcome::missed);
    if (task.skips.count > 0)
        return name_of(policy::TaskOutcome::skipped);
    return task.last ? Json(name_of(task.last->outcome)) : Json();
}

/// A sub-minute task may be due again before the next minute.
Seconds next_run_of(const policy::Task& task, policy::Clocks clocks) {
    const Seconds repeat = task.last ? task.last->started + task.repeat_seconds : 0;
    const bool is_this_minute = task.last && policy::minute_at(task.last->started) == clocks.minute() &&
                                policy::minute_at(repeat) == clocks.minute();
    return task.repeat_seconds > 0 && is_this_minute && repeat > clocks.unix_time - 1 ? repeat
                                                                                      : task.next_run;
}

Json result_as_json(const policy::TaskResult& result) {
    return {{"outcome", name_of(result.outcome)},
            {"started_at", time_or_null(result.started)},
            {"seconds", to_milliseconds(result.duration)},
            {"error", text_or_null(result.error)},
            {"output", text_or_null(result.output)}};
}

} // namespace

std::optional<telemetry::ScheduleSnapshot> snapshot_of(const policy::App& app,
                                                       const policy::Schedules& schedules, Seconds now) {
    const auto found = schedules.find(app.config.name);
    if (found == schedules.end() || (!app.config.schedule.enabled && found->second.runs.empty()))
        return std::nullopt;
    const policy::Schedule& schedule = found->second;
    telemetry::ScheduleSnapshot snapshot{.on_one_host = app.config.schedule.on_one_host,
                                         .last_minute = policy::start_of(schedule.minutes.last)};
    if (!schedule.other_host.empty())
        snapshot.other_host = schedule.other_host;
    if (!schedule.problem.empty())
        snapshot.problem = schedule.problem;
    for (const auto& [token, run] : schedule.runs) {
        for (const auto& [number, task] : run.tasks)
            snapshot.running.push_back({task.name, run.pid, to_milliseconds(now - task.started)});
    }
    for (const policy::Task& task : schedule.tasks) {
        telemetry::TaskSnapshot& each = snapshot.tasks.emplace_back();
        each = {.name = task.name, .last_success = task.last_success};
        if (task.last)
            each.last_duration = task.last->duration;
        for (const auto outcome : policy::task_outcomes)
            each.outcomes[name_of(outcome)] = task.counts.contains(outcome) ? task.counts.at(outcome) : 0;
    }
    return snapshot;
}

Json task_as_json(const std::string& app, const policy::Schedule& schedule, const policy::Task& task,
                  policy::Clocks clocks) {
    const auto starts = schedule.starts_of(task.name);
    const auto oldest = std::ranges::min_element(starts);
    const bool is_running = oldest != starts.end();
    return {{"app", app},
            {"name", task.name},
            {"command", text_or_null(task.command)},
            {"expression", task.expression},
            {"timezone", task.timezone},
            {"repeat_seconds", task.repeat_seconds > 0 ? Json(task.repeat_seconds) : Json()},
            {"next_run_at", time_or_null(next_run_of(task, clocks))},
            {"outcome", outcome_of(task, is_running)},
            {"running_since", is_running ? time_or_null(clocks.unix_time - (clocks.now - *oldest)) : Json()},
            {"running_seconds", is_running ? Json(to_milliseconds(clocks.now - *oldest)) : Json()},
            {"last_run", task.last ? result_as_json(*task.last) : Json()},
            {"last_success_at", time_or_null(task.last_success)},
            {"skips_in_a_row", task.skips.count},
            {"missed", text_or_null(task.missed)}};
}

} // namespace drover::schedule
