#include "policy/schedule/reports.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "policy/schedule/plan.hpp"

namespace drover::policy {
namespace {

/// A failed command's output can come a moment after its status, or never if it has left a process behind.
constexpr Seconds output_patience = 1;
constexpr std::size_t stale_mutex_limit = 1000;

/// A shell gives 128 and the signal's number as the status of a command that was killed.
std::optional<int> signal_in(int status) {
    constexpr int base = 128;
    constexpr int highest_signal = 31;
    return status > base && status <= base + highest_signal ? std::optional(status - base) : std::nullopt;
}

std::string describe_status(int status) {
    if (const auto signal = signal_in(status))
        return fmt::format("it was killed by signal {}", *signal);
    return fmt::format("exited with status {}", status);
}

void update_task(Task& task, const TaskResult& result) {
    ++task.counts[result.outcome];
    if (result.outcome == TaskOutcome::missed)
        task.missed = result.error;
    if (result.outcome == TaskOutcome::missed || result.outcome == TaskOutcome::skipped)
        return;
    task.last = result;
    if (result.outcome == TaskOutcome::done)
        task.last_success = result.started + result.duration;
}

void count_result(const RunRef& ref, const std::string& name, const TaskResult& result) {
    if (Task* task = ref.schedule.find_task(name))
        update_task(*task, result);
    ref.ended.push_back({name, result});
    if (ref.run.kind != RunKind::one_task)
        return;
    const bool has_passed = result.outcome == TaskOutcome::done || result.outcome == TaskOutcome::unknown;
    const auto output = result.output.empty() ? "" : "\n" + result.output;
    ref.run.result = Result{has_passed, describe(name, result) + output};
}

void count_missed(const RunRef& ref, const std::string& name, const std::string& why) {
    count_result(ref, name, {.outcome = TaskOutcome::missed, .started = ref.clocks.unix_time, .error = why});
}

void count_end(const RunRef& ref, int number, TaskOutcome outcome) {
    const RunningTask task = std::move(ref.run.tasks.extract(number).mapped());
    TaskResult result{.outcome = outcome,
                      .started = ref.clocks.unix_time - (ref.clocks.now - task.started),
                      .duration = std::max(0.0, task.exited_at.value_or(ref.clocks.now) - task.started),
                      .error = task.error};
    if (result.error.empty() && result.is_failure())
        result.error = describe_status(task.exit_code.value_or(0));
    if (result.is_failure())
        result.output = task.output.value_or("");
    count_result(ref, task.name, result);
}

TaskOutcome outcome_by_status(const RunningTask& task) {
    if (signal_in(task.exit_code.value_or(0)))
        return TaskOutcome::died;
    return task.exit_code == 0 && task.error.empty() ? TaskOutcome::done : TaskOutcome::failed;
}

void free_mutex_of(Schedule& schedule, RunningTask& task) {
    if (!task.mutex.owner.empty() && schedule.stale_mutexes.size() < stale_mutex_limit)
        schedule.stale_mutexes.push_back({std::exchange(task.mutex, {})});
}

/// Counts the tasks that were due in minutes which no run has stood for.
void count_missed_minutes(const RunRef& ref, Minute until, const std::string& why) {
    const DueMinutes& minutes = ref.run.minutes;
    for (Task& task : ref.schedule.tasks) {
        if (task.due > minutes.previous && task.due < until) {
            task.due = 0;
            count_missed(ref, task.name, why);
        }
    }
}

void adopt_listing(const RunRef& ref) {
    std::vector<Task> tasks;
    for (auto& definition : std::exchange(ref.run.listing, {})) {
        const Task* known = ref.schedule.find_task(definition.name);
        Task& task = tasks.emplace_back(known ? *known : Task{});
        if (ref.run.kind == RunKind::minute)
            task.due = minute_at(definition.next_run);
        static_cast<TaskDefinition&>(task) = std::move(definition);
    }
    ref.schedule.tasks = std::move(tasks);
    ref.schedule.listed_generation = ref.run.generation;
    ref.schedule.listed_in = ref.clocks.minute();
}

class ReportReader {
public:
    explicit ReportReader(const RunRef& ref) : ref_(ref), run_(ref.run) {}

    void operator()(const RunBegun& /*report*/) { run_.stage = RunStage::running; }

    void operator()(const TaskListed& report) {
        if (run_.has_listed || run_.listing.size() >= task_limit)
            return;
        run_.listing.push_back(report.task);
        if (report.is_due)
            run_.waiting.push_back(report.task.name);
    }

    void operator()(const ListEnded& report) {
        if (std::exchange(run_.has_listed, true))
            return;
        if (run_.kind == RunKind::minute) {
            count_missed_minutes(ref_, run_.minutes.first, "the scheduler did not run when it was due");
            ref_.schedule.problem.clear();
        }
        ref_.schedule.in_maintenance = report.in_maintenance;
        if (run_.kind == RunKind::listing)
            run_.result = Result{};
        if (run_.generation >= ref_.schedule.listed_generation)
            adopt_listing(ref_);
        run_.listing = {};
    }

    void operator()(const TaskReached& report) {
        std::erase(run_.waiting, report.name);
        if (Task* task = ref_.schedule.find_task(report.name)) {
            task->skips = {};
            task->missed.clear();
        }
    }

    void operator()(const TaskSkipped& report) {
        std::erase(run_.waiting, report.name);
        const Seconds now = ref_.clocks.unix_time;
        Task* task = ref_.schedule.find_task(report.name);
        if (task && run_.kind != RunKind::one_task) {
            if (task->skips.count == 0 || task->skips.holder != report.holder)
                task->skips = {.first = now, .holder = report.holder};
            ++task->skips.count;
            task->skips.last = now;
            task->missed.clear();
        }
        count_result(ref_, report.name,
                     {.outcome = TaskOutcome::skipped, .started = now, .error = "its overlap mutex is held"});
    }

    void operator()(const TaskStarted& report) {
        (*this)(TaskReached{report.name});
        if (run_.tasks.size() < task_limit)
            run_.tasks[report.number] = {
                .name = report.name, .started = time_of(report.at), .mutex = report.mutex};
    }

    void operator()(const TaskLaunched& report) {
        if (RunningTask* task = find(report.number)) {
            task->is_launched = true;
            task->is_watched = report.is_watched;
        }
    }

    void operator()(const CommandExited& report) {
        if (RunningTask* task = find(report.number)) {
            task->exit_code = report.code;
            // The shell's clock is coarse, so it counts only for a report that is read late.
            const Seconds delay = report.unix_time > 0 ? ref_.clocks.unix_time - report.unix_time - 1 : 0;
            task->exited_at = time_of(ref_.clocks.now - delay);
        }
    }

    void operator()(const TaskOutput& report) {
        if (RunningTask* task = find(report.number))
            task->output = report.text;
    }

    void operator()(const TaskFinished& report) {
        RunningTask* task = find(report.number);
        if (!task)
            return;
        task->exit_code = report.code;
        task->exited_at = time_of(report.at);
        task->error = report.error;
        task->finished_at = ref_.clocks.now;
        // The error may be that the cache could not be reached to free it.
        if (!report.error.empty() && report.code == 0)
            free_mutex_of(ref_.schedule, *task);
    }

    void operator()(const BackgroundFinished& report) {
        RunningTask* task = find(report.number);
        if (!task)
            return;
        task->finished_at = ref_.clocks.now;
        if (report.code == 0)
            return;
        task->error = fmt::format("`schedule:finish` exited with status {} after it", report.code);
        free_mutex_of(ref_.schedule, *task);
    }

    void operator()(const RunInterrupted& report) {
        if (run_.may_repeat() && !std::exchange(run_.has_left_rest, true))
            ref_.schedule.rest = {run_.minutes.last, report.cadence};
    }

    void operator()(const RunError& report) { run_.fatal_error = report.text; }

private:
    RunningTask* find(int number) {
        const auto found = run_.tasks.find(number);
        return found == run_.tasks.end() ? nullptr : &found->second;
    }

    [[nodiscard]] Seconds time_of(Seconds reported) const {
        return std::clamp(reported, std::min(run_.started, ref_.clocks.now), ref_.clocks.now);
    }

    const RunRef& ref_;
    Run& run_;
};

} // namespace

void take_report(const RunRef& ref, const RunReport& report) {
    std::visit(ReportReader(ref), report);
}

void count_finished_tasks(const RunRef& ref) {
    for (auto next = ref.run.tasks.begin(); next != ref.run.tasks.end();) {
        const auto entry = next++;
        const RunningTask& task = entry->second;
        if (!task.finished_at)
            continue;
        const TaskOutcome outcome = outcome_by_status(task);
        const bool awaits_output = outcome != TaskOutcome::done && !task.output &&
                                   ref.clocks.now - *task.finished_at < output_patience;
        if (!awaits_output)
            count_end(ref, entry->first, outcome);
    }
}

bool needs_look(const Run& run, const RunningTask& task) {
    return !task.finished_at && (task.is_launched || run.end);
}

void task_processes_gone(const RunRef& ref, int number) {
    const auto found = ref.run.tasks.find(number);
    if (found == ref.run.tasks.end() || !needs_look(ref.run, found->second))
        return;
    RunningTask& task = found->second;
    free_mutex_of(ref.schedule, task);
    if (task.exit_code)
        return count_end(ref, number, outcome_by_status(task));
    if (!task.is_watched)
        return count_end(ref, number, TaskOutcome::unknown);
    task.error = task.is_launched ? "its processes were killed" : "its process " + ref.run.end.value_or("");
    count_end(ref, number, TaskOutcome::died);
}

void run_ended(const RunRef& ref, const std::string& failure) {
    Run& run = ref.run;
    auto how = failure.empty() ? "exited with status 0" : failure;
    if (!run.fatal_error.empty())
        how = fmt::format("{}: {}", failure.empty() ? "failed" : failure.substr(0, failure.find(':')),
                          run.fatal_error);
    run.end = how;
    if (!run.result && run.tasks.empty())
        run.result = Result{false, run.fatal_error.empty() ? "the app " + how : run.fatal_error};
    if (run.kind != RunKind::minute)
        return;
    const bool has_open_task = std::ranges::any_of(
        run.tasks, [](const auto& entry) { return !entry.second.is_launched && !entry.second.finished_at; });
    for (const auto& name : std::exchange(run.waiting, {}))
        count_missed(ref, name,
                     "before its turn, `schedule:run` " + (has_open_task ? "died in another task" : how));
    if (run.has_listed)
        return;
    // An app's own `schedule:run` need not list anything.
    if (failure.empty() && run.fatal_error.empty() && run.stage != RunStage::starting)
        return ref.schedule.problem.clear();
    if (run.stage != RunStage::running)
        return run_failed_to_boot(ref.schedule, run, how, ref.clocks.now);
    count_missed_minutes(ref, run.minutes.last + 1, "`schedule:run` " + how);
    set_problem(ref.schedule, "`schedule:run` " + how, ref.clocks.now);
}

} // namespace drover::policy
