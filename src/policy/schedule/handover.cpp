#include "policy/schedule/handover.hpp"

namespace drover::policy {

static void serialize(Archive& archive, TaskOutcome& outcome) {
    using enum TaskOutcome;
    archive.by_name(outcome, {done, failed, died, unknown, skipped, missed});
}

static void serialize(Archive& archive, RunKind& kind) {
    using enum RunKind;
    archive.by_position(kind, {minute, rest_of_minute, one_task, listing});
}

static void serialize(Archive& archive, RunStage& stage) {
    using enum RunStage;
    archive.by_position(stage, {starting, booting, running});
}

static void serialize(Archive& archive, DueMinutes& minutes) {
    archive.field("first", minutes.first);
    archive.field("last", minutes.last);
    archive.field("previous", minutes.previous);
    archive.field("is_repeat", minutes.is_repeat);
}

void serialize(Archive& archive, MinuteRecord& record) {
    archive.field("last", record.last);
    archive.field("unbroken_since", record.unbroken_since);
    archive.field("stopping_until", record.stopping_until);
    archive.field("not_before", record.not_before);
    archive.field("repeated_from", record.repeated_from);
    archive.field("repeated_to", record.repeated_to);
}

static void serialize(Archive& archive, TaskResult& result) {
    archive.field("outcome", result.outcome);
    archive.field("started", result.started);
    archive.field("duration", result.duration);
    archive.field("error", result.error);
    archive.field("output", result.output);
}

static void serialize(Archive& archive, TaskDefinition& task) {
    archive.field("name", task.name);
    archive.field("command", task.command);
    archive.field("expression", task.expression);
    archive.field("timezone", task.timezone);
    archive.field("repeat_seconds", task.repeat_seconds);
    archive.field("next_run", task.next_run);
}

static void serialize(Archive& archive, Skips& skips) {
    archive.field("count", skips.count);
    archive.field("first", skips.first);
    archive.field("last", skips.last);
    archive.field("holder", skips.holder);
}

void serialize(Archive& archive, Task& task) {
    archive.whole(static_cast<TaskDefinition&>(task));
    archive.field("due", task.due);
    archive.field("last", task.last);
    archive.field("last_success", task.last_success);
    archive.field("skips", task.skips);
    archive.field("missed", task.missed);
    archive.field("counts", task.counts);
}

void serialize(Archive& archive, OverlapMutex& mutex) {
    archive.field("task", mutex.task);
    archive.field("store", mutex.store);
    archive.field("name", mutex.name);
    archive.field("owner", mutex.owner);
    archive.field("is_lock", mutex.is_lock);
    archive.field("expires", mutex.expires);
}

static void serialize(Archive& archive, StaleMutex& mutex) {
    archive.whole(static_cast<OverlapMutex&>(mutex));
    archive.field("failures", mutex.failures);
    archive.field("retry_at", mutex.retry_at);
}

static void serialize(Archive& archive, RunningTask& task) {
    archive.field("name", task.name);
    archive.field("started", task.started);
    archive.field("mutex", task.mutex);
    archive.field("is_launched", task.is_launched);
    archive.field("is_watched", task.is_watched);
    archive.field("exit_code", task.exit_code);
    archive.field("exited_at", task.exited_at);
    archive.field("output", task.output);
    archive.field("error", task.error);
    archive.field("finished_at", task.finished_at);
}

void serialize(Archive& archive, Run& run) {
    archive.field("kind", run.kind);
    archive.field("minutes", run.minutes);
    archive.field("task", run.task);
    archive.field("cadence", run.cadence);
    archive.field("generation", run.generation);
    archive.field("pid", run.pid);
    archive.field("started", run.started);
    archive.field("stage", run.stage);
    archive.field("listing", run.listing);
    archive.field("has_listed", run.has_listed);
    archive.field("waiting", run.waiting);
    archive.field("tasks", run.tasks);
    archive.field("is_interrupted", run.is_interrupted);
    archive.field("has_left_rest", run.has_left_rest);
    archive.field("fatal_error", run.fatal_error);
    archive.field("end", run.end);
}

void serialize(Archive& archive, RestOfMinute& rest) {
    archive.field("minute", rest.minute);
    archive.field("cadence", rest.cadence);
}

void serialize(Archive& archive, Schedule& schedule) {
    archive.field("minutes", schedule.minutes);
    archive.field("tasks", schedule.tasks);
    archive.field("runs", schedule.runs);
    archive.field("stale_mutexes", schedule.stale_mutexes);
    archive.field("rest", schedule.rest);
    archive.field("listed_generation", schedule.listed_generation);
    archive.field("listed_in", schedule.listed_in);
    archive.field("in_maintenance", schedule.in_maintenance);
    archive.field("problem", schedule.problem);
    archive.field("problem_since", schedule.problem_since);
    archive.field("retry_at", schedule.retry_at);
    archive.field("granted", schedule.granted);
    archive.field("given_back", schedule.given_back);
    archive.field("ran_last_minute", schedule.ran_last_minute);
    archive.field("other_host", schedule.other_host);
}

} // namespace drover::policy
