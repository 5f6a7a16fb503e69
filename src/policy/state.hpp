#pragma once

// Everything that decisions are made from. Plain data: time is always an argument, and nothing here does I/O.
// Outside this folder it is only read; see ref.hpp.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/event.hpp"
#include "base/ids.hpp"
#include "base/job_outcome.hpp"
#include "config/model.hpp"
#include "policy/deploy/state.hpp"
#include "policy/fleet/lease.hpp"
#include "policy/holds/state.hpp"
#include "policy/scaling/backlog.hpp"
#include "policy/scaling/share.hpp"

namespace drover::policy {

/// A worker stands at the gate, before each pop, unless it is admitted. The last three phases hold a slot.
enum class Phase {
    booting,
    standby, ///< At the gate.
    popping, ///< About to pop, or in a pop.
    idle,    ///< Found nothing, and sleeps.
    busy,
};

/// Why a worker is replaced, leaves or is killed.
enum class Reason {
    none,
    // On Drover's request, between jobs.
    deploy,
    reload,
    max_jobs,
    max_time,
    memory,
    idle_memory, ///< It is idle, and still holds memory from a heavy job.
    surplus,
    pause,
    stop,
    detached, ///< It has no channel: its master died, or it broke the protocol.
    // Killed by Drover.
    boot_timeout,
    pop_timeout,
    exit_timeout,
    stop_timeout,
    stop_now,
    kill_memory,
    hung,
    cancelled, ///< By `drover jobs cancel`.
    // On its own.
    timeout,
    quit,
    boot_failed,
    crash, ///< Stays the last, for exit_reasons().
};

/// As status, the metrics and the handover have it.
const char* name_of(Reason reason);
/// Every reason but `none`.
std::vector<Reason> exit_reasons();

struct Job {
    std::string id;
    std::string name;
    std::string queue;
    int attempt = 0;
    Seconds timeout = 0;
    bool interruptible = false;
    Seconds started = 0;
    Seconds due = 0;        ///< In whole Unix seconds: when it became ready, if the app records that.
    Seconds wait = -1;      ///< Below 0: not known.
    Seconds cpu_before = 0; ///< What its worker had used at its start.
    bool timed_out = false; ///< Laravel is failing it, and will then end the worker.
    bool was_held = false;  ///< It has been taken from among those that were set aside.
    bool is_warm = false;   ///< Its worker has just run the same class.
};

struct Worker {
    WorkerId id = 0;
    int pid = 0; ///< For messages only.
    int generation = 0;
    int revision = 0;
    Seconds born = 0;
    Phase phase = Phase::booting;
    Seconds since = 0; ///< When the phase began.
    int lane = -1;
    Job job; ///< Meaningful while busy.
    int jobs = 0;
    Bytes first_memory = 0; ///< After its first job.
    Bytes memory = 0;
    std::optional<Seconds> grown_since; ///< Set while it is without a job, and holds memory from a heavy one.

    bool recalled = false;   ///< Asked back to the gate.
    bool old_limits = false; ///< Admitted before its lane, max_jobs or memory changed.
    bool at_limit = false;   ///< Of max_jobs or memory. Admitted again only if no replacement can boot.
    bool stale = false;      ///< Booted into a `queue:restart`, so perhaps on old code.
    Reason outgoing = Reason::none;  ///< Due for replacement; stands in until that is ready.
    Reason dismissed = Reason::none; ///< Told to leave at the gate. Never undone.
    /// Set until the order has surely arrived. Before that, the worker may have started one more job.
    std::optional<Seconds> dismissal_sent;
    Reason killed = Reason::none;
    Seconds killed_at = 0;
    Seconds drain_began = long_ago; ///< When a stop or deploy began to wait for it.
    bool interrupted = false;
    /// For a pop that is overdue: how many readings of depth the pool had then, and when the next one came.
    std::optional<std::int64_t> readings_when_overdue;
    std::optional<Seconds> broker_answered_at;

    HoldSupport hold_support = HoldSupport::unknown;
    int rules_revision = 0;            ///< Of the rules for holds that it has been sent.
    std::optional<Seconds> rules_sent; ///< Set until they have surely arrived.
    std::optional<Permit> permit;      ///< For the pop that is under way.

    [[nodiscard]] bool holds_slot() const { return phase > Phase::standby; }
    [[nodiscard]] bool leaving() const { return dismissed != Reason::none; }
    void enter(Phase next, Seconds now) {
        phase = next;
        since = now;
        readings_when_overdue.reset();
        broker_answered_at.reset();
    }
};

/// What a worker can be given to serve: one queue or, with `balance: priority`, the whole list.
struct Lane {
    config::Queue config;         ///< Its name is what goes after `--queue`.
    bool found = false;           ///< Through a pattern, whose own lane is where spare workers wait.
    Seconds last_work = long_ago; ///< Kept for a found lane.
    std::int64_t waiting = 0;     ///< Only those that may start now.
    double refill = 0;            ///< As for its queues, summed.
    Seconds job_time = 0;         ///< A moving average; 0 without history.
    Seconds found_empty = long_ago;
    int empty_pops = 0; ///< Empty pops in a row while jobs were waiting.
    Turn turn;
    Seconds empty_at = long_ago; ///< When no job was last seen waiting.
    Lease lease;                 ///< Under a fleet_max_workers of its own.

    /// Jobs seem to wait, yet workers get none. A listener may forbid the pop, or the driver may count more
    /// than can be popped.
    [[nodiscard]] bool stalled() const { return empty_pops >= 3; }
};

enum class Depth { pending, known, unknown };

struct QueueState {
    int lane = 0;
    std::int64_t waiting = 0;
    bool capped = false; ///< More may wait than were counted.
    Seconds oldest = 0;  ///< In Unix seconds: since when the oldest has waited, if that is known.
    bool paused = false; ///< By `queue:pause`.
    std::optional<int> started_since_asked; ///< Set while a reading of its depth is under way.
    std::int64_t delayed = 0;               ///< Below 0: not known.
    policy::Backlog backlog;

    config::Rate rate;
    std::map<std::int64_t, HeldGroup>
        held;                           ///< By the broker's number for each. They are not among `waiting`.
    std::int64_t releasable = 0;        ///< The held jobs that may start now.
    std::int64_t allowance = unlimited; ///< How many of its jobs a pause or its rate lets start now.
    double refill = 0;                  ///< Held jobs a second that its limits let follow those that start.
    bool held_job_went_last = false;

    [[nodiscard]] std::int64_t ready() const { return waiting + releasable; }
    /// Those that have been set aside, and may not start now.
    [[nodiscard]] std::int64_t held_jobs() const;
    /// An estimate, unless `oldest` is known.
    [[nodiscard]] Seconds oldest_wait(Seconds now, Seconds unix_time) const;
};

struct Demand {
    Seconds at = 0;
    int workers = 0;
};

struct Scaling {
    int from = 0;
    int to = 0;
    Seconds at = 0; ///< In Unix seconds.
};

struct Pool {
    config::Pool config; ///< With any `drover scale` applied.
    int revision = 1;    ///< Counts changes of `config.work`.
    bool scaled = false;
    bool paused = false;
    bool removed = false;
    std::string connection; ///< As its workers have resolved it.
    /// Where that keeps its queues. Two connections may lead to the same ones. Nothing until a worker tells.
    std::optional<std::string> place;
    std::string default_queue = "default";

    std::vector<Lane> lanes;
    std::map<std::string, QueueState> queues;
    Depth depth = Depth::pending;
    std::int64_t readings = 0;
    Seconds unanswered_at = long_ago; ///< When depth was last not known.
    bool maintenance = false;         ///< As its workers last saw.
    int paused_queues = 0;            ///< Likewise.
    Seconds pauses_asked = long_ago;
    std::map<WorkerId, Worker> workers;

    int size = 0; ///< Workers that it should have.
    std::deque<Demand>
        peaks; ///< Demand over the last idle_timeout; each entry is higher than all later ones.
    Turn turn;
    bool short_of_memory = false;
    Seconds boot_time = 0;
    Bytes worker_memory = 0;
    std::optional<Seconds> reclaimed_at; ///< When an idle worker was last replaced for its memory.
    int vain_reclaims = 0;               ///< How many times in a row a heavy job came soon after that.

    /// Of a boot that was only to find its queues. The pool is meant to have no worker, so that raises no
    /// alert.
    std::string search_failure;
    Seconds search_retry_at = long_ago;

    Seconds last_boot_at = long_ago;

    int boot_failures = 0;
    int crashes = 0;
    Seconds failed_at = long_ago;
    Seconds retry_at = long_ago;
    std::string failure;
    Seconds killed_at = long_ago; ///< When a job last ended with its worker.
    std::string last_kill;
    std::map<std::string, Seconds> warnings; ///< From running jobs, with when each was last reported.
    Scaling last_scaling;
    FleetShare fleet;

    HoldSupport hold_support = HoldSupport::unknown;
    std::map<std::string, Limit> queue_limits; ///< By queue.
    int held_groups = 0;                       ///< In all its queues.

    OutcomeCounts outcomes;
    std::map<Reason, std::int64_t> exits;

    [[nodiscard]] bool is_paused() const { return paused || fleet.paused; }
    /// Pools that agree in this mean the same queue by the same name.
    [[nodiscard]] const std::string& queue_place() const {
        return place && !place->empty() ? *place : connection;
    }
    /// Only those that may start now.
    [[nodiscard]] std::int64_t waiting() const;
    [[nodiscard]] std::map<std::string, int> running_by_queue() const;
    [[nodiscard]] int count(Phase phase) const;
    /// Null for a worker that is not admitted to one.
    [[nodiscard]] const Lane* lane_of(const Worker& worker) const {
        return worker.lane < 0 ? nullptr : &lanes.at(static_cast<std::size_t>(worker.lane));
    }
    [[nodiscard]] Lane* lane_of(const Worker& worker) {
        return worker.lane < 0 ? nullptr : &lanes.at(static_cast<std::size_t>(worker.lane));
    }
    [[nodiscard]] const Lane& lane_of(const QueueState& queue) const {
        return lanes.at(static_cast<std::size_t>(queue.lane));
    }
    [[nodiscard]] Lane& lane_of(const QueueState& queue) {
        return lanes.at(static_cast<std::size_t>(queue.lane));
    }
    /// Whether maintenance mode or `queue:pause` keeps its jobs from starting.
    [[nodiscard]] bool holds_back(const QueueState& queue) const { return maintenance || queue.paused; }
};

enum class DeployCause {
    start,
    reload,
    restart,
    restart_stamp, ///< `artisan queue:restart`.
    follow_symlink,
    rescue,        ///< The current release cannot boot.
    retry,         ///< Code that was refused in place boots now.
    join_fleet,    ///< Only in a handover from version 0.1.0.
    fleet_command, ///< `restart --fleet` on this host.
    fleet_order,   ///< The same on another host.
    rollback,
};

/// One release of an app, with the settings that its workers start under.
struct Generation {
    int id = 0;
    config::Launch launch; ///< With the directory's symlinks resolved.
    DeployCause cause = DeployCause::start;
    std::string instead_of; ///< For a rollback: the release that the app's directory led to.

    [[nodiscard]] bool is_rollback() const { return !instead_of.empty(); }
};

/// The last release that could not boot.
struct RefusedDeploy {
    int generation = 0; ///< 0: there is none.
    std::string directory;
    std::string error;
    Seconds at = long_ago;
    bool retry = false; ///< In place: once that code boots, it is deployed after all.
};

struct App {
    config::App config; ///< Without its pools, which are below, its programs and its log.
    bool removed = false;
    std::map<std::string, Pool> pools;

    int last_generation = 0;
    Generation current;
    std::optional<Generation> candidate; ///< Being proved.
    int listed_generation = 0;           ///< The last candidate that has booted for the scheduler.
    std::optional<Generation> next;      ///< Every request made since the candidate began.
    RefusedDeploy refused;

    bool stamp_known = false;
    std::vector<std::string> stamps; ///< The latest `queue:restart` stamps that were acted on.

    Holds holds;
    Releases releases;
    std::optional<Watch> watch;

    /// The candidate if the worker proves that, and else the current one.
    [[nodiscard]] const Generation& generation_of(const Worker& worker) const {
        return is_proving(worker) ? *candidate : current;
    }
    [[nodiscard]] bool is_proving(const Worker& worker) const {
        return candidate && candidate->id == worker.generation;
    }
    /// With no worker to prove a release, a listing of its scheduled tasks does.
    [[nodiscard]] bool is_proved_by_scheduler() const;
    [[nodiscard]] bool is_deploying() const { return candidate || next; }
    /// The one that the app will run if all its deploys go through.
    [[nodiscard]] const Generation& newest() const;
};

struct Host {
    int max_workers = config::worker_limit;
    Seconds started = 0;           ///< When the master started. An upgrade keeps it.
    config::VariableUsers secrets; ///< The master's variables that only some users' processes inherit.
    bool stopping = false;
    bool stopping_now = false;
    WorkerId last_worker = 0;
    /// Whether a pool without a worker went first in the last round of boots.
    bool has_booted_out_of_turn = false;
    /// The last time that the master did not run, as when it was stopped or its host was frozen.
    Seconds stalled_from = long_ago;
    Seconds stalled_until = long_ago;
    std::map<std::string, App> apps;
    std::vector<Event> events; ///< Until take_events() passes them to the log.

    void note(Level level, const App& app, const Pool* pool, int pid, std::string text, Topic topic = {}) {
        events.push_back(
            {level, {app.config.name, pool ? pool->config.name : "", pid}, std::move(text), topic});
    }
};

/// Calls `visit(app, pool)` for each pool of a host, const or not.
template <class AnyHost, class Visit>
void each_pool(AnyHost& host, Visit visit) {
    for (auto& app : host.apps) {
        for (auto& pool : app.second.pools)
            visit(app.second, pool.second);
    }
}

/// What has become of something that an operator asked for.
struct Result {
    bool succeeded = true;
    std::string text;
};

/// The master's estimate of a wait, kept within the second that the app has recorded, if it has.
Seconds bounded_wait(Seconds estimate, Seconds due, Seconds unix_time);

/// "App\Jobs\Charge (id 8f3a, attempt 2)"
std::string describe(const Job& job);

} // namespace drover::policy
