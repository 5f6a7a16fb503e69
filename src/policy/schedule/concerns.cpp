#include "policy/schedule/concerns.hpp"

#include <fmt/core.h>

#include "policy/schedule/plan.hpp"

namespace drover::policy {
namespace {

constexpr Seconds problem_patience = 60;
/// From the first skip to the last. With some slack, that is the third skip of a task that is due each
/// minute.
constexpr Seconds skip_patience = 110;
/// Laravel runs a minute's tasks one after another, so some wait is usual.
constexpr Seconds turn_patience = 600;

void check_task(const Schedule& schedule, const Task& task, Seconds now,
                std::vector<ScheduleConcern>& found) {
    if (task.last && task.last->is_failure())
        found.push_back({AlertKind::task_failed, task.name, describe(task.name, *task.last)});
    if (!task.missed.empty())
        found.push_back({AlertKind::task_missed, task.name, task.name + " was missed: " + task.missed});
    if (task.skips.count == 0 || task.skips.last - task.skips.first < skip_patience)
        return;
    const auto starts = schedule.starts_of(task.name);
    const auto holder = starts.empty()
                            ? "no run on this host holds the mutex. If no other host does either, run `php "
                              "artisan schedule:clear-cache`"
                            : fmt::format("it has been running for {}", format_duration(now - starts[0]));
    found.push_back(
        {AlertKind::task_skipped, task.name,
         fmt::format("{} was skipped {} times in a row because its withoutOverlapping() mutex was held; {}",
                     task.name, task.skips.count, holder)});
}

void check_run(const Run& run, Seconds now, std::vector<ScheduleConcern>& found) {
    if (run.kind != RunKind::minute || run.end)
        return;
    const Seconds age = now - run.started;
    if (run.stage != RunStage::running && age > problem_patience)
        found.push_back(
            {AlertKind::task_missed, "",
             fmt::format("`schedule:run` (pid {}) has been booting for {}", run.pid, format_duration(age))});
    if (age <= turn_patience)
        return;
    const auto ahead = run.tasks.empty() ? "another task" : run.tasks.rbegin()->second.name;
    for (const auto& name : run.waiting)
        found.push_back({AlertKind::task_missed, name,
                         fmt::format("{} has waited {} for {} to end", name, format_duration(age), ahead)});
}

} // namespace

std::vector<ScheduleConcern> concerns_of(const Schedule& schedule, Seconds now) {
    std::vector<ScheduleConcern> found;
    if (!schedule.problem.empty() && now - schedule.problem_since >= problem_patience)
        found.push_back({AlertKind::task_missed, "", "no task is being run: " + schedule.problem});
    for (const auto& [token, run] : schedule.runs)
        check_run(run, now, found);
    // The host that has the minutes raises these.
    if (!schedule.other_host.empty())
        return found;
    for (const Task& task : schedule.tasks)
        check_task(schedule, task, now, found);
    return found;
}

} // namespace drover::policy
