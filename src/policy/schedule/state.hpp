#pragma once

// What is known of an app's scheduler: its tasks, and its runs. A run is one PHP process, usually
// `schedule:run`, with the tasks that it has started.

#include <array>
#include <map>
#include <vector>

#include "policy/schedule/minutes.hpp"
#include "policy/state.hpp"

namespace drover::policy {

/// The monotonic clock, and the one that tasks are due by.
struct Clocks {
    Seconds now = 0;
    Seconds unix_time = 0;

    [[nodiscard]] Minute minute() const { return minute_at(unix_time); }
};

/// `died`: its process ended under it. `unknown`: it has ended in the background, where its status could not
/// be seen. `skipped`: its overlap mutex was held. `missed`: it was due, and did not start.
enum class TaskOutcome { done, failed, died, unknown, skipped, missed };
inline constexpr std::array task_outcomes{TaskOutcome::done,    TaskOutcome::failed,  TaskOutcome::died,
                                          TaskOutcome::unknown, TaskOutcome::skipped, TaskOutcome::missed};
const char* name_of(TaskOutcome outcome);

struct TaskResult {
    TaskOutcome outcome = TaskOutcome::done;
    Seconds started = 0; ///< In Unix seconds.
    Seconds duration = 0;
    std::string error;
    std::string output; ///< Its end, and only after a failure.

    [[nodiscard]] bool is_failure() const {
        return outcome == TaskOutcome::failed || outcome == TaskOutcome::died;
    }
};

/// A task as the app defines it.
struct TaskDefinition {
    std::string name; ///< Unique in its app.
    std::string command;
    std::string expression;
    std::string timezone;
    int repeat_seconds = 0;
    Seconds next_run = 0; ///< In Unix seconds. 0: never.
};

/// The times in a row that a task has found its mutex held by the same owner.
struct Skips {
    int count = 0;
    Seconds first = 0; ///< In Unix seconds, as is `last`.
    Seconds last = 0;
    std::string holder;
};

struct Task : TaskDefinition {
    Minute due = 0;                 ///< The first minute in which it is due, after those that have been run.
    std::optional<TaskResult> last; ///< Of the latest time that it has run.
    Seconds last_success = 0;       ///< In Unix seconds.
    Skips skips;
    std::string missed; ///< Why, until its turn next comes.
    std::map<TaskOutcome, std::int64_t> counts;
};

/// The mutex of `withoutOverlapping()`.
struct OverlapMutex {
    std::string task;
    std::string store;
    std::string name;
    std::string owner;    ///< Empty if the task has no mutex that can be freed safely.
    bool is_lock = false; ///< Else a plain cache entry.
    Seconds expires = 0;  ///< In Unix seconds.
};

/// A task from its start until its result has been counted.
struct RunningTask {
    std::string name;
    Seconds started = 0;
    OverlapMutex mutex;
    bool is_launched = false; ///< In the background, and `schedule:run` has gone on.
    bool is_watched = true;   ///< Its end will be reported, unless it is killed.
    std::optional<int> exit_code;
    std::optional<Seconds> exited_at;
    std::optional<std::string> output;
    std::string error;
    std::optional<Seconds> finished_at; ///< Laravel is done with it.
};

enum class RunKind {
    minute,
    rest_of_minute, ///< Goes on with the sub-minute tasks of a run that was interrupted.
    one_task,       ///< For `drover schedule run`.
    listing,        ///< Only tells the tasks.
};

/// `starting` has not been told what to do, and `booting` has not come to the schedule. Neither has started a
/// task.
enum class RunStage { starting, booting, running };

struct Run {
    RunKind kind = RunKind::minute;
    DueMinutes minutes;
    std::string task;    ///< For `one_task`.
    std::string cadence; ///< For `rest_of_minute`: when each sub-minute task was last due. Only PHP reads it.
    int generation = 0;  ///< 0 for the run of an earlier master.
    int pid = 0;         ///< For messages only.
    Seconds started = 0;

    RunStage stage = RunStage::starting;
    std::vector<TaskDefinition> listing; ///< Until it is complete.
    bool has_listed = false;
    std::vector<std::string> waiting; ///< The due tasks that it has not come to.
    std::map<int, RunningTask> tasks; ///< By their number in this run.
    bool is_interrupted = false;
    bool has_left_rest = false; ///< It has followed the interruption, and left the rest of its minute.
    std::string fatal_error;
    std::optional<std::string> end; ///< How its own process has ended. Its tasks may go on.
    std::optional<Result> result;   ///< For whoever has asked for it.

    [[nodiscard]] bool may_repeat() const {
        return kind == RunKind::minute || kind == RunKind::rest_of_minute;
    }
};

/// A dead task's mutex, which is to be freed.
struct StaleMutex : OverlapMutex {
    int failures = 0;
    Seconds retry_at = long_ago;
};

/// For the history.
struct EndedTask {
    std::string name;
    TaskResult result;
};

/// Sub-minute tasks that a deploy or a stop has interrupted.
struct RestOfMinute {
    Minute minute = 0;
    std::string cadence;
};

struct Schedule {
    MinuteRecord minutes;
    std::vector<Task> tasks;         ///< In the app's order.
    std::map<std::string, Run> runs; ///< By token.
    std::vector<StaleMutex> stale_mutexes;
    RestOfMinute rest;
    int listed_generation = 0;
    Minute listed_in = 0;
    bool in_maintenance = false; ///< As of the last listing.

    std::string problem; ///< Why minutes are not being run.
    Seconds problem_since = 0;
    Seconds retry_at = long_ago;

    // With `hosts: one`.
    std::optional<DueMinutes> granted;    ///< Until their run has started.
    std::optional<DueMinutes> given_back; ///< Until the fleet has been told.
    bool ran_last_minute = false;
    std::string other_host; ///< The one that has the minutes, unless this host does.

    /// Null if the app has no such task.
    [[nodiscard]] const Task* find_task(const std::string& name) const;
    [[nodiscard]] Task* find_task(const std::string& name);
    /// When each run of this task that is under way has started.
    [[nodiscard]] std::vector<Seconds> starts_of(const std::string& task) const;
};

/// By app.
using Schedules = std::map<std::string, Schedule>;

/// The name under which the scheduler appears in the log, in the place of a pool's.
constexpr const char* scheduler_name = "schedule";

} // namespace drover::policy
