#include "master/snapshot.hpp"

#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "master/problems.hpp"
#include "os/clock.hpp"
#include "os/machine.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/holds/list.hpp"
#include "policy/holds/review.hpp"
#include "policy/queue_totals.hpp"
#include "schedule/view.hpp"

namespace drover::master {
namespace {

using policy::Phase;

/// To a millisecond.
Seconds rounded(Seconds span) {
    return std::round(span * 1000) / 1000;
}

std::optional<std::string> unless_empty(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

std::optional<int> unless_zero(int pid) {
    return pid == 0 ? std::nullopt : std::optional(pid);
}

std::vector<telemetry::ProgramSnapshot> programs_of(const policy::Programs& programs, const std::string& app,
                                                    Seconds now) {
    std::vector<telemetry::ProgramSnapshot> result;
    for (const auto& [name, program] : programs) {
        if (program.app != app)
            continue;
        const config::Program& config = program.config;
        telemetry::ProgramSnapshot snapshot{config.name, config.invocation.user.name, config.count};
        for (const auto& [number, instance] : program.instances)
            snapshot.processes.push_back(
                {.instance = config.invocation.first_instance + number,
                 .state = policy::state_of(program, instance, now),
                 .pid = unless_zero(instance.pid),
                 .age = instance.running ? std::optional(rounded(now - instance.since)) : std::nullopt,
                 .starts = instance.starts,
                 .last_exit = unless_empty(instance.last_exit),
                 .is_wanted = program.wanted && !instance.finished});
        result.push_back(std::move(snapshot));
    }
    return result;
}

telemetry::QueueSnapshot queue_of(const policy::Pool& pool, const std::string& name,
                                  const policy::QueueState& queue, Seconds now) {
    telemetry::QueueSnapshot snapshot{
        .name = name, .paused = queue.paused, .found = pool.lane_of(queue).found};
    if (pool.depth != policy::Depth::known)
        return snapshot;
    snapshot.waiting = queue.ready();
    snapshot.held = queue.held_jobs();
    if (queue.delayed >= 0)
        snapshot.delayed = queue.delayed;
    if (queue.ready() > 0) {
        snapshot.waiting_capped = queue.capped;
        snapshot.oldest_wait = rounded(queue.oldest_wait(now, os::unix_time()));
        snapshot.oldest_wait_estimated = queue.oldest == 0;
    }
    return snapshot;
}

telemetry::TotalsSnapshot totals_of(const policy::App& app) {
    const auto totals = policy::queue_totals(app);
    const bool knows_nothing = totals.known_queues == 0 && totals.unknown_queues > 0;
    return {.waiting = knows_nothing ? std::nullopt : std::optional(totals.ready),
            .waiting_capped = totals.is_capped,
            .unknown_queues = totals.unknown_queues,
            .delayed = totals.delayed};
}

/// In the order of the file.
std::vector<telemetry::QueueSnapshot> queue_snapshots_of(const policy::App& app, const policy::Pool& pool,
                                                         Seconds now) {
    std::map<int, int> workers_by_lane;
    for (const auto& [id, worker] : pool.workers)
        workers_by_lane[worker.lane] += worker.holds_slot() ? 1 : 0;
    auto running = pool.running_by_queue();
    std::vector<telemetry::QueueSnapshot> result;
    for (const auto& lane : pool.lanes) {
        for (const auto& name : split(lane.config.name, ',')) {
            const auto queue = pool.queues.find(name);
            if (queue == pool.queues.end())
                continue;
            auto snapshot = queue_of(pool, name, queue->second, now);
            snapshot.running = running[name];
            snapshot.workers = workers_by_lane[queue->second.lane];
            if (const auto& counting = policy::counting_pool(app, pool, name); &counting != &pool)
                snapshot.counted_in = counting.config.name;
            result.push_back(std::move(snapshot));
        }
    }
    return result;
}

telemetry::WorkerState state_of(const policy::Pool& pool, const policy::Worker& worker, Seconds now) {
    using telemetry::WorkerState;
    switch (worker.phase) {
    case Phase::booting:
        return WorkerState::booting;
    case Phase::standby:
        return WorkerState::standby;
    case Phase::popping:
        return is_slow_to_pop(pool, worker, now) ? WorkerState::stuck : WorkerState::idle;
    case Phase::idle:
        return WorkerState::idle;
    case Phase::busy:
        break;
    }
    return WorkerState::busy;
}

telemetry::WorkerSnapshot worker_of(const workers::WorkerProcess& process, bool with_usage, Seconds now) {
    const policy::Pool& pool = *process.ref.pool;
    const policy::Worker& worker = process.state();
    telemetry::WorkerSnapshot snapshot{.pid = unless_zero(worker.pid),
                                       .state = state_of(pool, worker, now),
                                       .leaving = unless_empty(name_of(worker.dismissed)),
                                       .generation = worker.generation,
                                       .release = process.release,
                                       .forked = !process.template_token.empty(),
                                       .age = rounded(now - worker.born),
                                       .jobs = worker.jobs,
                                       .memory = worker.memory,
                                       .cpu_time = with_usage ? rounded(os::cpu_time_of(worker.pid)) : 0};
    if (const policy::Lane* lane = pool.lane_of(worker))
        snapshot.queue = lane->config.name;
    if (const auto& job = worker.job; process.is_busy())
        snapshot.job = telemetry::JobSnapshot{.id = job.id,
                                              .name = job.name,
                                              .queue = job.queue,
                                              .attempt = job.attempt,
                                              .age = rounded(now - job.started),
                                              .memory = with_usage ? os::anonymous_memory(worker.pid) : 0};
    return snapshot;
}

telemetry::HoldSnapshot hold_of(const policy::Hold& hold) {
    telemetry::HoldSnapshot snapshot{.reason = name_of(hold.reason),
                                     .pool = unless_empty(hold.target.pool),
                                     .queue = unless_empty(hold.target.queue),
                                     .job_class = unless_empty(hold.target.job_class),
                                     .jobs = hold.is_counted ? std::optional(hold.jobs) : std::nullopt,
                                     .detail = hold.detail,
                                     .age = rounded(std::max(0.0, hold.age)),
                                     .by_fleet = hold.by_fleet};
    if (hold.time_left)
        snapshot.time_left = rounded(std::max(0.0, *hold.time_left));
    return snapshot;
}

void add_releases(const policy::App& app, telemetry::AppSnapshot& snapshot, Seconds now) {
    if (app.refused.generation != 0)
        snapshot.refused = telemetry::RefusedDeploySnapshot{app.refused.directory, app.refused.error,
                                                            rounded(now - app.refused.at)};
    if (app.current.is_rollback())
        snapshot.rollback =
            telemetry::RollbackSnapshot{app.current.instead_of, rounded(now - app.releases.rolled_back_at)};
    if (!app.releases.earlier.empty())
        snapshot.previous_release = app.releases.earlier.back();
    if (const auto ends = policy::next_watch_change(app, now))
        snapshot.watch_left = rounded(*ends - now);
}

telemetry::FleetSnapshot fleet_of(const fleet::Fleets& fleets, const std::string& app, Seconds now) {
    telemetry::FleetSnapshot snapshot{unless_empty(fleets.problem(app))};
    if (const auto* silent = fleets.silent_hosts(app)) {
        snapshot.knows_silent_hosts = silent->can_tell(now);
        for (const auto& host : silent->list(now))
            snapshot.silent_hosts.push_back({host.name, rounded(host.silent_for)});
    }
    return snapshot;
}

telemetry::PoolState state_of(const policy::Pool& pool) {
    using telemetry::PoolState;
    if (pool.removed)
        return PoolState::removed;
    if (pool.is_paused())
        return PoolState::paused;
    return pool.boot_failures > 0 ? PoolState::failing : PoolState::running;
}

telemetry::DepthSource depth_source_of(const policy::Pool& pool, const queues::Broker* broker) {
    using telemetry::DepthSource;
    switch (pool.depth) {
    case policy::Depth::pending:
        return DepthSource::pending;
    case policy::Depth::unknown:
        return DepthSource::unknown;
    case policy::Depth::known:
        break;
    }
    return broker && broker->client().is_tracking() ? DepthSource::tracking : DepthSource::polling;
}

} // namespace

SnapshotTaker::SnapshotTaker(const policy::Host& host, const workers::Supervisor& workers,
                             const programs::Supervisor& programs, const policy::Schedules& schedules,
                             const queues::Brokers& brokers, const fleet::Fleets& fleets,
                             const telemetry::AlertMonitor& alerts, const telemetry::Log& log,
                             const web::Dashboard& dashboard, const jobs::Recorder& history)
    : host_(host), workers_(workers), programs_(programs), schedules_(schedules), brokers_(brokers),
      fleets_(fleets), alerts_(alerts), log_(log), dashboard_(dashboard), history_(history) {}

telemetry::Snapshot SnapshotTaker::take(const Scope& scope) const {
    const Seconds now = os::now();
    telemetry::Snapshot snapshot{.version = DROVER_VERSION,
                                 .host = os::host_name(),
                                 .pid = getpid(),
                                 .state = host_.stopping ? telemetry::MasterState::stopping
                                                         : telemetry::MasterState::running,
                                 .uptime = rounded(now - host_.started),
                                 .max_workers = host_.max_workers,
                                 .log_lines_dropped = log_.dropped()};
    std::set<std::string> app_names;
    for (const auto app : scope.apps) {
        app_names.insert(app->config.name);
        snapshot.apps.push_back(app_of(*app, scope, now));
    }
    for (const auto& [key, alert] : alerts_.firing()) {
        if (scope.whole_host || app_names.contains(alert.app))
            snapshot.alerts.push_back({name_of(alert.kind), unless_empty(alert.app), alert.subject,
                                       alert.text, rounded(now - alert.since)});
    }
    if (scope.whole_host) {
        snapshot.unwritable_logs = log_.unwritable();
        snapshot.dashboard_problem = unless_empty(dashboard_.problem());
        snapshot.history_problem = unless_empty(history_.problem());
        snapshot.programs = programs_of(programs_.state(), "", now);
        for (const auto& [name, program] : programs_.state()) {
            if (!program.app.empty() && !host_.apps.contains(program.app))
                snapshot.programs_of_removed_apps[program.app] =
                    programs_of(programs_.state(), program.app, now);
        }
    }
    return snapshot;
}

telemetry::AppSnapshot SnapshotTaker::app_of(const policy::App& app, const Scope& scope, Seconds now) const {
    const auto& name = app.config.name;
    telemetry::AppSnapshot snapshot{.name = name,
                                    .directory = app.config.launch.directory,
                                    .release = app.current.launch.directory,
                                    .generation = app.current.id,
                                    .user = app.current.launch.user.name,
                                    .deploying = app.is_deploying(),
                                    .template_pid = workers_.templates().pid_of(app),
                                    .programs = programs_of(programs_.state(), name, now),
                                    .schedule = schedule::snapshot_of(app, schedules_, now),
                                    .totals = totals_of(app)};
    if (!app.removed)
        snapshot.plain_start_reason = unless_empty(workers_.templates().obstacle(app));
    add_releases(app, snapshot, now);
    std::ranges::transform(policy::list_holds(app, now, os::unix_time()), std::back_inserter(snapshot.holds),
                           hold_of);
    if (app.config.fleet.enabled)
        snapshot.fleet = fleet_of(fleets_, name, now);
    for (const auto& [pool_name, pool] : app.pools)
        snapshot.pools.push_back(pool_of({name, pool_name}, pool, scope, now));
    return snapshot;
}

telemetry::PoolSnapshot SnapshotTaker::pool_of(const PoolId& id, const policy::Pool& pool, const Scope& scope,
                                               Seconds now) const {
    const queues::Broker* broker = brokers_.watched_by(id);
    telemetry::PoolSnapshot snapshot{.name = id.pool,
                                     .state = state_of(pool),
                                     .balance = name_of(pool.config.balance),
                                     .min_workers = pool.config.min_workers,
                                     .max_workers = pool.config.max_workers,
                                     .scaled = pool.scaled,
                                     .wanted_workers = pool.size,
                                     .depth = depth_source_of(pool, broker),
                                     .maintenance = pool.maintenance,
                                     .fleet_hosts = pool.fleet.hosts,
                                     .fleet_paused = pool.fleet.paused,
                                     .boot_failures = pool.boot_failures,
                                     .jobs = {pool.outcomes[JobOutcome::done],
                                              pool.outcomes[JobOutcome::released],
                                              pool.outcomes[JobOutcome::failed]},
                                     .queues = queue_snapshots_of(host_.apps.at(id.app), pool, now),
                                     .is_paused = pool.is_paused(),
                                     .startable_jobs = pool.is_paused() ? 0 : pool.waiting()};
    if (const auto known = brokers_.known().find(id); known != brokers_.known().end()) {
        snapshot.connection = unless_empty(known->second.connection.name);
        snapshot.driver = unless_empty(known->second.connection.driver);
    }
    if (pool.config.fleet_max_workers > 0)
        snapshot.fleet_leases = pool.fleet.slots.granted;
    if (pool.hold_support != policy::HoldSupport::unknown)
        snapshot.holds_classes = pool.hold_support == policy::HoldSupport::classes;
    for (const auto& [reason, count] : pool.exits)
        snapshot.exits[name_of(reason)] = count;
    std::string pop_error;
    for (const auto& entry : pool.workers) {
        const workers::WorkerProcess& process = workers_.processes().at(entry.first);
        snapshot.workers.push_back(worker_of(process, scope.with_process_usage, now));
        if (pop_error.empty())
            pop_error = process.pop_error;
    }
    snapshot.problems = problems_of(pool, broker ? broker->problem(id) : "", pop_error, now);
    if (snapshot.holds_classes == false && policy::wants_class_holds(host_.apps.at(id.app)))
        snapshot.problems.push_back({.text = no_class_holds});
    if (broker && pool.depth == policy::Depth::unknown)
        snapshot.outage = unless_empty(broker->problem(id));
    return snapshot;
}

std::string status_line(const policy::Host& host) {
    long workers = 0;
    long busy = 0;
    long failing = 0;
    policy::each_pool(host, [&](const policy::App&, const policy::Pool& pool) {
        workers += std::ssize(pool.workers);
        busy += pool.count(Phase::busy);
        failing += pool.boot_failures > 0 ? 1 : 0;
    });
    if (host.stopping)
        return "stopping: waiting for " + count_of(busy, "job");
    auto line = fmt::format("{}, {} busy", count_of(workers, "worker"), busy);
    if (failing > 0)
        line += fmt::format("; {} cannot boot", count_of(failing, "pool"));
    return line;
}

} // namespace drover::master
