#pragma once

// The state of a master at one moment. Status, `top`, the metrics and the API all show this.

#include <map>
#include <optional>

#include "policy/alerts.hpp"

namespace drover::telemetry {

struct JobSnapshot {
    std::string id;
    std::string name;
    std::string queue;
    int attempt = 0;
    Seconds age = 0;
    Bytes memory = 0;
};

/// `stuck` is a pop that takes longer than any healthy one.
enum class WorkerState { booting, standby, idle, stuck, busy };

struct WorkerSnapshot {
    std::optional<int> pid;
    WorkerState state = WorkerState::booting;
    std::optional<std::string> queue;
    std::optional<std::string> leaving; ///< Why, if it is.
    int generation = 0;
    std::string release;
    bool forked = false;
    Seconds age = 0;
    int jobs = 0;
    Bytes memory = 0; ///< After its last job.
    Seconds cpu_time = 0;
    std::optional<JobSnapshot> job;
};

/// What is not known has no value.
struct QueueSnapshot {
    std::string name;
    std::optional<std::int64_t> waiting;
    bool waiting_capped = false;
    std::optional<Seconds> oldest_wait;
    bool oldest_wait_estimated = false;
    std::optional<std::int64_t> delayed;
    std::optional<std::int64_t> held; ///< Set aside, and so not among `waiting`.
    bool paused = false;
    bool found = false; ///< By a pattern.
    int running = 0;
    int workers = 0;
    std::optional<std::string>
        counted_in; ///< Another pool that serves it, and whose figures go into the totals.
};

/// A queue that several pools serve counts once.
struct TotalsSnapshot {
    std::optional<std::int64_t> waiting; ///< In the queues whose depth is known, unless there is none.
    bool waiting_capped = false;
    int unknown_queues = 0;
    std::optional<std::int64_t> delayed;
};

enum class ProblemKind { boot, crash, pop, broker, maintenance, other };

struct Problem {
    ProblemKind kind = ProblemKind::other; ///< Only the master has this.
    std::string text;
    std::string
        cause; ///< Likewise. The text without counts and times, if it has any, so that pools can share it.
};

enum class PoolState { running, failing, paused, removed };

/// How the master learns of waiting jobs.
enum class DepthSource { pending, unknown, polling, tracking };

struct FinishedJobs {
    std::int64_t done = 0;
    std::int64_t released = 0;
    std::int64_t failed = 0;
};

struct PoolSnapshot {
    std::string name;
    PoolState state = PoolState::running;
    std::string balance;
    int min_workers = 0;
    int max_workers = 0;
    bool scaled = false;
    int wanted_workers = 0;
    std::optional<std::string> connection;
    std::optional<std::string> driver;
    DepthSource depth = DepthSource::pending;
    std::optional<bool> holds_classes; ///< Else only whole queues.
    bool maintenance = false;
    int fleet_hosts = 1;
    bool fleet_paused = false;
    std::optional<int> fleet_leases;
    int boot_failures = 0;
    FinishedJobs jobs;
    std::map<std::string, std::int64_t> exits; ///< By the name of the reason.
    std::vector<Problem> problems;
    std::optional<std::string> outage; ///< The problem that says why its broker cannot be used.
    std::vector<QueueSnapshot> queues;
    std::vector<WorkerSnapshot> workers;

    // Only the metrics have these two.
    bool is_paused = false;
    std::int64_t startable_jobs = 0; ///< Those that wait, and that no pause holds back.

    [[nodiscard]] bool has_depth() const {
        return depth == DepthSource::polling || depth == DepthSource::tracking;
    }
};

struct ProcessSnapshot {
    int instance = 0;
    policy::InstanceState state = policy::InstanceState::stopped;
    std::optional<int> pid;
    std::optional<Seconds> age; ///< While it runs.
    int starts = 0;
    std::optional<std::string> last_exit;

    bool is_wanted = false; ///< Only the metrics have this.
};

/// The command is left out, since its arguments may be secrets.
struct ProgramSnapshot {
    std::string name;
    std::string user;
    int count = 0;
    std::vector<ProcessSnapshot> processes;
};

struct RefusedDeploySnapshot {
    std::string release;
    std::string error;
    Seconds age = 0;
};

/// What a hold does not name, it holds all of.
struct HoldSnapshot {
    std::string reason;
    std::optional<std::string> pool;
    std::optional<std::string> queue;
    std::optional<std::string> job_class;
    std::optional<std::int64_t> jobs;
    std::string detail;
    Seconds age = 0;
    std::optional<Seconds> time_left; ///< Until it ends, or next lets a job start.
    bool by_fleet = false;

    /// "class App\Jobs\Charge on queue high"
    [[nodiscard]] std::string subject() const;
};

struct RollbackSnapshot {
    std::string instead_of;
    Seconds age = 0;
};

struct SilentHostSnapshot {
    std::string name;
    Seconds age = 0; ///< Since its last beat.

    [[nodiscard]] std::string description() const;
};

struct FleetSnapshot {
    std::optional<std::string> problem;
    std::vector<SilentHostSnapshot> silent_hosts;

    bool knows_silent_hosts = false; ///< Only the metrics have this.
};

struct RunningTaskSnapshot {
    std::string name;
    int pid = 0; ///< Of the `schedule:run` that has started it.
    Seconds age = 0;
};

struct TaskSnapshot {
    std::string name;
    std::map<std::string, std::int64_t> outcomes;
    Seconds last_success = 0; ///< In Unix seconds. 0: never.
    std::optional<Seconds> last_duration;
};

struct ScheduleSnapshot {
    bool on_one_host = false;
    std::optional<std::string> other_host; ///< The one that runs the tasks, unless this host does.
    std::optional<std::string> problem;
    std::vector<RunningTaskSnapshot> running;

    // Only the metrics have these two.
    Seconds last_minute = 0;
    std::vector<TaskSnapshot> tasks;
};

struct AppSnapshot {
    std::string name;
    std::string directory;
    std::string release;
    int generation = 0;
    std::string user;
    bool deploying = false;
    std::optional<RefusedDeploySnapshot> refused;
    std::optional<RollbackSnapshot> rollback;
    std::optional<std::string> previous_release;
    std::optional<Seconds> watch_left;
    std::vector<HoldSnapshot> holds;
    std::optional<int> template_pid;
    std::optional<std::string> plain_start_reason;
    std::vector<PoolSnapshot> pools;
    std::vector<ProgramSnapshot> programs;
    std::optional<FleetSnapshot> fleet;
    std::optional<ScheduleSnapshot> schedule;
    std::optional<TotalsSnapshot> totals; ///< A master of version 0.1.0 gives none.
};

struct AlertSnapshot {
    std::string kind;
    std::optional<std::string> app;
    std::string subject;
    std::string message;
    Seconds age = 0;
};

struct CauseSnapshot {
    std::string text;
    std::vector<std::string> subjects; ///< Each is APP, or begins with APP/. None for the host's own.
};

/// All trouble of one kind.
struct NoticeSnapshot {
    std::string kind;
    std::string level; ///< "error" or "warning".
    std::string title;
    std::vector<CauseSnapshot> causes;
};

enum class MasterState { running, stopping };

struct Snapshot {
    std::string version;
    std::string host;
    int pid = 0;
    MasterState state = MasterState::running;
    Seconds uptime = 0;
    int max_workers = 0;
    std::int64_t log_lines_dropped = 0;
    std::vector<std::string> unwritable_logs;
    std::optional<std::string> dashboard_problem;
    std::optional<std::string> history_problem;
    std::vector<AlertSnapshot> alerts;
    std::vector<NoticeSnapshot> notices;
    std::vector<AppSnapshot> apps;
    std::vector<ProgramSnapshot> programs; ///< Those outside any app.

    /// By app. Only the metrics have these, which a reload has removed and which are still stopping.
    std::map<std::string, std::vector<ProgramSnapshot>> programs_of_removed_apps;
};

const char* name_of(MasterState state);
const char* name_of(PoolState state);
const char* name_of(WorkerState state);

/// What `drover status --json` prints.
std::string to_json(const Snapshot& snapshot);
/// Throws std::exception.
Snapshot parse_snapshot(const std::string& json);

} // namespace drover::telemetry
