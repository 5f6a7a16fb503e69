// The keys of `drover status --json` and of /api/status. Scripts rely on them, so none may change or go.
// An earlier client refuses a state that it does not know, so show something new in a field of its own.

#include "telemetry/snapshot.hpp"

#include <array>

#include <fmt/core.h>

#include "base/archive.hpp"
#include "base/text.hpp"
#include "policy/holds/pauses.hpp"

namespace drover::policy {

static void serialize(Archive& archive, InstanceState& state) {
    using enum InstanceState;
    archive.by_name(state, {starting, running, stopping, failing, exited, stopped});
}

} // namespace drover::policy

namespace drover::telemetry {

const char* name_of(MasterState state) {
    return std::array{"running", "stopping"}.at(static_cast<std::size_t>(state));
}

const char* name_of(PoolState state) {
    return std::array{"running", "failing", "paused", "removed"}.at(static_cast<std::size_t>(state));
}

const char* name_of(WorkerState state) {
    return std::array{"booting", "standby", "idle", "stuck", "busy"}.at(static_cast<std::size_t>(state));
}

std::string HoldSnapshot::subject() const {
    auto text = policy::describe(policy::HoldTarget{"", queue.value_or(""), job_class.value_or("")});
    if (!pool)
        return text.empty() ? "every pool" : text;
    return text + (text.empty() ? "pool " : " in pool ") + *pool;
}

std::string SilentHostSnapshot::description() const {
    return fmt::format("{} has not been heard from for {}; if it is gone, the jobs that it ran return after "
                       "their retry_after",
                       name, format_duration(age));
}

static void serialize(Archive& archive, MasterState& state) {
    archive.by_name(state, {MasterState::running, MasterState::stopping});
}

static void serialize(Archive& archive, PoolState& state) {
    archive.by_name(state, {PoolState::running, PoolState::failing, PoolState::paused, PoolState::removed});
}

static void serialize(Archive& archive, WorkerState& state) {
    using enum WorkerState;
    archive.by_name(state, {booting, standby, idle, stuck, busy});
}

static void serialize(Archive& archive, DepthSource& source) {
    using enum DepthSource;
    archive.by_name(
        source, {{pending, "pending"}, {unknown, "unknown"}, {polling, "polling"}, {tracking, "tracking"}});
}

static void serialize(Archive& archive, JobSnapshot& job) {
    archive.field("id", job.id);
    archive.field("name", job.name);
    archive.field("queue", job.queue);
    archive.field("attempt", job.attempt);
    archive.field("seconds", job.age);
    archive.field("memory_bytes", job.memory);
}

static void serialize(Archive& archive, WorkerSnapshot& worker) {
    archive.field("pid", worker.pid);
    archive.field("state", worker.state);
    archive.field("queue", worker.queue);
    archive.field("leaving", worker.leaving);
    archive.field("generation", worker.generation);
    archive.field("release", worker.release);
    archive.field("forked", worker.forked);
    archive.field("age_seconds", worker.age);
    archive.field("jobs", worker.jobs);
    archive.field("memory_bytes", worker.memory);
    archive.field("cpu_seconds", worker.cpu_time);
    archive.field("job", worker.job);
}

static void serialize(Archive& archive, QueueSnapshot& queue) {
    archive.field("name", queue.name);
    archive.field("waiting", queue.waiting);
    archive.field("waiting_capped", queue.waiting_capped);
    archive.field("oldest_wait_seconds", queue.oldest_wait);
    archive.field("oldest_wait_estimated", queue.oldest_wait_estimated);
    archive.field("delayed", queue.delayed);
    archive.field("held", queue.held);
    archive.field("paused", queue.paused);
    archive.field("found", queue.found);
    archive.field("running", queue.running);
    archive.field("workers", queue.workers);
    archive.field("counted_in", queue.counted_in);
}

static void serialize(Archive& archive, TotalsSnapshot& totals) {
    archive.field("waiting", totals.waiting);
    archive.field("waiting_capped", totals.waiting_capped);
    archive.field("unknown_queues", totals.unknown_queues);
    archive.field("delayed", totals.delayed);
}

static void serialize(Archive& archive, Problem& problem) {
    archive.whole(problem.text);
}

static void serialize(Archive& archive, FinishedJobs& jobs) {
    archive.field("done", jobs.done);
    archive.field("released", jobs.released);
    archive.field("failed", jobs.failed);
}

static void serialize(Archive& archive, PoolSnapshot& pool) {
    archive.field("name", pool.name);
    archive.field("state", pool.state);
    archive.field("balance", pool.balance);
    archive.field("min_workers", pool.min_workers);
    archive.field("max_workers", pool.max_workers);
    archive.field("scaled", pool.scaled);
    archive.field("wanted_workers", pool.wanted_workers);
    archive.field("connection", pool.connection);
    archive.field("driver", pool.driver);
    archive.field("depth", pool.depth);
    archive.field("holds_classes", pool.holds_classes);
    archive.field("maintenance", pool.maintenance);
    archive.field("fleet_hosts", pool.fleet_hosts);
    archive.field("fleet_paused", pool.fleet_paused);
    archive.field("fleet_leases", pool.fleet_leases);
    archive.field("boot_failures", pool.boot_failures);
    archive.field("jobs", pool.jobs);
    archive.field("exits", pool.exits);
    archive.field("problems", pool.problems);
    archive.field("outage", pool.outage);
    archive.field("queues", pool.queues);
    archive.field("workers", pool.workers);
}

static void serialize(Archive& archive, ProcessSnapshot& process) {
    archive.field("instance", process.instance);
    archive.field("state", process.state);
    archive.field("pid", process.pid);
    archive.field("age_seconds", process.age);
    archive.field("starts", process.starts);
    archive.field("last_exit", process.last_exit);
}

static void serialize(Archive& archive, ProgramSnapshot& program) {
    archive.field("name", program.name);
    archive.field("user", program.user);
    archive.field("count", program.count);
    archive.field("processes", program.processes);
}

static void serialize(Archive& archive, RefusedDeploySnapshot& refused) {
    archive.field("release", refused.release);
    archive.field("error", refused.error);
    archive.field("seconds_ago", refused.age);
}

static void serialize(Archive& archive, HoldSnapshot& hold) {
    archive.field("reason", hold.reason);
    archive.field("pool", hold.pool);
    archive.field("queue", hold.queue);
    archive.field("class", hold.job_class);
    archive.field("jobs", hold.jobs);
    archive.field("detail", hold.detail);
    archive.field("seconds", hold.age);
    archive.field("seconds_left", hold.time_left);
    archive.field("fleet", hold.by_fleet);
}

static void serialize(Archive& archive, RollbackSnapshot& rollback) {
    archive.field("instead_of", rollback.instead_of);
    archive.field("seconds", rollback.age);
}

static void serialize(Archive& archive, SilentHostSnapshot& host) {
    archive.field("name", host.name);
    archive.field("seconds", host.age);
}

static void serialize(Archive& archive, FleetSnapshot& fleet) {
    archive.field("problem", fleet.problem);
    archive.field("silent_hosts", fleet.silent_hosts);
}

static void serialize(Archive& archive, RunningTaskSnapshot& task) {
    archive.field("name", task.name);
    archive.field("pid", task.pid);
    archive.field("seconds", task.age);
}

static void serialize(Archive& archive, ScheduleSnapshot& schedule) {
    archive.field("on_one_host", schedule.on_one_host);
    archive.field("other_host", schedule.other_host);
    archive.field("problem", schedule.problem);
    archive.field("running", schedule.running);
}

static void serialize(Archive& archive, AppSnapshot& app) {
    archive.field("name", app.name);
    archive.field("directory", app.directory);
    archive.field("release", app.release);
    archive.field("generation", app.generation);
    archive.field("user", app.user);
    archive.field("deploying", app.deploying);
    archive.field("refused", app.refused);
    archive.field("rollback", app.rollback);
    archive.field("previous_release", app.previous_release);
    archive.field("watch_seconds_left", app.watch_left);
    archive.field("holds", app.holds);
    archive.field("template_pid", app.template_pid);
    archive.field("plain_start_reason", app.plain_start_reason);
    archive.field("pools", app.pools);
    archive.field("programs", app.programs);
    archive.field("fleet", app.fleet);
    archive.field("schedule", app.schedule);
    archive.field("totals", app.totals);
}

static void serialize(Archive& archive, AlertSnapshot& alert) {
    archive.field("kind", alert.kind);
    archive.field("app", alert.app);
    archive.field("subject", alert.subject);
    archive.field("message", alert.message);
    archive.field("seconds", alert.age);
}

static void serialize(Archive& archive, CauseSnapshot& cause) {
    archive.field("text", cause.text);
    archive.field("subjects", cause.subjects);
}

static void serialize(Archive& archive, NoticeSnapshot& notice) {
    archive.field("kind", notice.kind);
    archive.field("level", notice.level);
    archive.field("title", notice.title);
    archive.field("causes", notice.causes);
}

static void serialize(Archive& archive, Snapshot& snapshot) {
    archive.field("version", snapshot.version);
    archive.field("host", snapshot.host);
    archive.field("pid", snapshot.pid);
    archive.field("state", snapshot.state);
    archive.field("uptime_seconds", snapshot.uptime);
    archive.field("max_workers", snapshot.max_workers);
    archive.field("log_lines_dropped", snapshot.log_lines_dropped);
    archive.field("unwritable_logs", snapshot.unwritable_logs);
    archive.field("dashboard_problem", snapshot.dashboard_problem);
    archive.field("history_problem", snapshot.history_problem);
    archive.field("alerts", snapshot.alerts);
    archive.field("notices", snapshot.notices);
    archive.field("apps", snapshot.apps);
    archive.field("programs", snapshot.programs);
}

std::string to_json(const Snapshot& snapshot) {
    return to_ascii(Archive::write(snapshot));
}

Snapshot parse_snapshot(const std::string& json) {
    return Archive::read<Snapshot>(Json::parse(json));
}

} // namespace drover::telemetry
