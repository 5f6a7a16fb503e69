#pragma once

// What a run reports, and what that means for its tasks.

#include <variant>

#include "policy/schedule/state.hpp"

namespace drover::policy {

/// An app's further tasks still run, but are not listed.
constexpr std::size_t task_limit = 1000;

/// The app has booted, and tasks may start from here on.
struct RunBegun {};
struct TaskListed {
    TaskDefinition task;
    bool is_due = false;
};
struct ListEnded {
    bool in_maintenance = false;
};
/// Its turn has come and its mutex is free, though a condition or another server may keep it from starting.
struct TaskReached {
    std::string name;
};
struct TaskSkipped {
    std::string name;
    std::string holder; ///< Tells one owner of its mutex from another.
};
struct TaskStarted {
    int number = 0;
    std::string name;
    Seconds at = 0;
    OverlapMutex mutex;
};
struct TaskLaunched {
    int number = 0;
    bool is_watched = false;
};
/// From the shell around a command, as is the next. Laravel's callbacks have yet to run.
struct CommandExited {
    int number = 0;
    int code = 0;
    Seconds unix_time = 0; ///< In whole seconds. 0: not known.
};
struct TaskOutput {
    int number = 0;
    std::string text;
};
/// Laravel is done with a task in the foreground, and has freed its mutex.
struct TaskFinished {
    int number = 0;
    int code = 0;
    std::string error;
    Seconds at = 0;
};
/// `schedule:finish` has ended, with this status.
struct BackgroundFinished {
    int number = 0;
    int code = 0;
};
struct RunInterrupted {
    std::string cadence;
};
struct RunError {
    std::string text;
};

using RunReport =
    std::variant<RunBegun, TaskListed, ListEnded, TaskReached, TaskSkipped, TaskStarted, TaskLaunched,
                 CommandExited, TaskOutput, TaskFinished, BackgroundFinished, RunInterrupted, RunError>;

/// Each function below adds the results that it has counted to `ended`.
struct RunRef {
    Schedule& schedule;
    Run& run;
    std::vector<EndedTask>& ended;
    Clocks clocks;
};

void take_report(const RunRef& ref, const RunReport& report);

/// Counts the tasks that Laravel is done with.
void count_finished_tasks(const RunRef& ref);

/// Whether only a look at its processes can tell that this task has died.
bool needs_look(const Run& run, const RunningTask& task);

/// None of the task's processes is left. Call it after taking the reports that have come until then.
void task_processes_gone(const RunRef& ref, int number);

/// The run's own process has ended, and all its reports have been taken. `failure` is empty after a status of
/// 0.
void run_ended(const RunRef& ref, const std::string& failure);

} // namespace drover::policy
