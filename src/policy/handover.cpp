#include "policy/handover.hpp"

#include "base/archive.hpp"

namespace drover::policy {

static void serialize(Archive& archive, Phase& phase) {
    archive.by_position(phase, {Phase::booting, Phase::standby, Phase::popping, Phase::idle, Phase::busy});
}

void serialize(Archive& archive, Reason& reason) {
    using enum Reason;
    archive.by_position(reason, {none,         deploy,       reload,   max_jobs,    max_time,     memory,
                                 surplus,      pause,        stop,     detached,    boot_timeout, pop_timeout,
                                 exit_timeout, stop_timeout, stop_now, kill_memory, hung,         timeout,
                                 quit,         boot_failed,  crash,    cancelled,   idle_memory});
}

static void serialize(Archive& archive, Depth& depth) {
    archive.by_position(depth, {Depth::pending, Depth::known, Depth::unknown});
}

static void serialize(Archive& archive, DeployCause& cause) {
    using enum DeployCause;
    // These names read like messages, but are a stored format.
    // An app that only a surviving worker belongs to has no generation, and format 1 gives it an empty cause.
    archive.by_name(cause, {{start, "start"},
                            {start, ""},
                            {reload, "reload"},
                            {restart, "restart"},
                            {restart_stamp, "queue:restart"},
                            {follow_symlink, "follow_symlink"},
                            {rescue, "the present release cannot boot"},
                            {retry, "the refused code boots now"},
                            {join_fleet, "to join the fleet"},
                            {fleet_command, "restart --fleet"},
                            {fleet_order, "the fleet"},
                            {rollback, "rollback"}});
}

void serialize(Archive& archive, AlertKind& kind) {
    using enum AlertKind;
    archive.by_name(kind, {breaker_open, broker_unreachable, crash_loop, deploy_refused, failures, job_killed,
                           max_backlog, max_wait, rolled_back, task_failed, task_missed, task_skipped});
}

void serialize(Archive& archive, Alert& alert) {
    archive.field("kind", alert.kind);
    archive.field("app", alert.app);
    archive.field("subject", alert.subject);
    archive.field("text", alert.text);
    archive.field("since", alert.since);
    archive.field("last_true", alert.last_true);
    archive.field("usual_share", alert.usual_share);
}

static void serialize(Archive& archive, Job& job) {
    archive.field("id", job.id);
    archive.field("name", job.name);
    archive.field("queue", job.queue);
    archive.field("attempt", job.attempt);
    archive.field("timeout", job.timeout);
    archive.field("interruptible", job.interruptible);
    archive.field("started", job.started);
    archive.field("due", job.due);
    archive.field("wait", job.wait);
    archive.field("cpu_before", job.cpu_before);
    archive.field("timed_out", job.timed_out);
    archive.field("was_held", job.was_held);
    archive.field("is_warm", job.is_warm);
}

static void serialize(Archive& archive, Worker& worker) {
    archive.field("id", worker.id);
    archive.field("pid", worker.pid);
    archive.field("generation", worker.generation);
    archive.field("revision", worker.revision);
    archive.field("born", worker.born);
    archive.field("phase", worker.phase);
    archive.field("since", worker.since);
    archive.field("lane", worker.lane);
    archive.field("job", worker.job);
    archive.field("jobs", worker.jobs);
    archive.field("first_memory", worker.first_memory);
    archive.field("memory", worker.memory);
    archive.field("grown_since", worker.grown_since);
    archive.field("recalled", worker.recalled);
    archive.field("old_limits", worker.old_limits);
    archive.field("spent", worker.at_limit);
    archive.field("stale", worker.stale);
    archive.field("outgoing", worker.outgoing);
    archive.field("dismissed", worker.dismissed);
    archive.field("dismissal_sent", worker.dismissal_sent);
    archive.field("killed", worker.killed);
    archive.field("killed_at", worker.killed_at);
    archive.field("hurried_at", worker.drain_began);
    archive.field("interrupted", worker.interrupted);
    archive.field("hold_support", worker.hold_support);
    archive.field("rules_revision", worker.rules_revision);
    archive.field("permit", worker.permit);
}

void serialize(Archive& archive, Lease& lease) {
    archive.field("wanted", lease.wanted);
    archive.field("held", lease.held);
    archive.field("granted", lease.granted);
    archive.field("unused_since", lease.unused_since);
    archive.field("needed_at", lease.needed_at);
}

static void serialize(Archive& archive, FleetShare& share) {
    archive.field("hosts", share.hosts);
    archive.field("paused", share.paused);
    archive.field("awaited", share.awaited);
    archive.field("slots", share.slots);
    archive.field("demand", share.demand);
}

static void serialize(Archive& archive, Turn& turn) {
    archive.field("began", turn.began);
    archive.field("last_served", turn.last_served);
}

static void serialize(Archive& archive, Lane& lane) {
    archive.field("config", lane.config);
    archive.field("found", lane.found);
    archive.field("last_work", lane.last_work);
    archive.field("waiting", lane.waiting);
    archive.field("job_time", lane.job_time);
    archive.field("found_empty", lane.found_empty);
    archive.field("fruitless", lane.empty_pops);
    archive.field("turn", lane.turn);
    archive.field("lease", lane.lease);
}

static void serialize(Archive& archive, Backlog::Arrival& arrival) {
    archive.field("at", arrival.at);
    archive.field("jobs", arrival.jobs);
}

static void serialize(Archive& archive, Backlog& backlog) {
    archive.field("arrivals", backlog.arrivals);
}

static void serialize(Archive& archive, QueueState& queue) {
    archive.field("lane", queue.lane);
    archive.field("waiting", queue.waiting);
    archive.field("capped", queue.capped);
    archive.field("oldest", queue.oldest);
    archive.field("paused", queue.paused);
    archive.field("delayed", queue.delayed);
    archive.field("backlog", queue.backlog);
    archive.field("rate", queue.rate);
    archive.field("held", queue.held);
    archive.field("releasable", queue.releasable);
    archive.field("allowance", queue.allowance);
}

static void serialize(Archive& archive, Demand& demand) {
    archive.field("at", demand.at);
    archive.field("workers", demand.workers);
}

static void serialize(Archive& archive, Scaling& scaling) {
    archive.field("from", scaling.from);
    archive.field("to", scaling.to);
    archive.field("at", scaling.at);
}

/// Both are stored by the names that `status --json` has for them, and without those that are 0.
static void serialize_counts(Archive& archive, Pool& pool) {
    std::map<std::string, std::int64_t> outcomes;
    for (const JobOutcome outcome : job_outcomes) {
        if (pool.outcomes[outcome] > 0)
            outcomes[name_of(outcome)] = pool.outcomes[outcome];
    }
    std::map<std::string, std::int64_t> exits;
    for (const auto& [reason, count] : pool.exits)
        exits[name_of(reason)] = count;
    archive.field("outcomes", outcomes);
    archive.field("exits", exits);
    if (!archive.is_reading())
        return;
    for (const JobOutcome outcome : job_outcomes)
        pool.outcomes[outcome] = outcomes[name_of(outcome)];
    for (const Reason reason : exit_reasons()) {
        if (exits.contains(name_of(reason)))
            pool.exits[reason] = exits.at(name_of(reason));
    }
}

static void serialize(Archive& archive, Pool& pool) {
    archive.field("config", pool.config);
    archive.field("revision", pool.revision);
    archive.field("scaled", pool.scaled);
    archive.field("paused", pool.paused);
    archive.field("removed", pool.removed);
    archive.field("connection", pool.connection);
    archive.field("place", pool.place);
    archive.field("default_queue", pool.default_queue);
    archive.field("lanes", pool.lanes);
    archive.field("queues", pool.queues);
    archive.field("depth", pool.depth);
    archive.field("maintenance", pool.maintenance);
    archive.field("paused_queues", pool.paused_queues);
    archive.field("workers", pool.workers);
    archive.field("size", pool.size);
    archive.field("peaks", pool.peaks);
    archive.field("turn", pool.turn);
    archive.field("short_of_memory", pool.short_of_memory);
    archive.field("boot_time", pool.boot_time);
    archive.field("worker_memory", pool.worker_memory);
    archive.field("reclaimed_at", pool.reclaimed_at);
    archive.field("vain_reclaims", pool.vain_reclaims);
    archive.field("boot_failures", pool.boot_failures);
    archive.field("crashes", pool.crashes);
    archive.field("failed_at", pool.failed_at);
    archive.field("retry_at", pool.retry_at);
    archive.field("failure", pool.failure);
    archive.field("killed_at", pool.killed_at);
    archive.field("last_kill", pool.last_kill);
    archive.field("last_scaling", pool.last_scaling);
    archive.field("fleet", pool.fleet);
    archive.field("unanswered_at", pool.unanswered_at);
    archive.field("warnings", pool.warnings);
    archive.field("hold_support", pool.hold_support);
    archive.field("queue_limits", pool.queue_limits);
    archive.field("held_groups", pool.held_groups);
    serialize_counts(archive, pool);
}

static void serialize(Archive& archive, Generation& generation) {
    archive.field("id", generation.id);
    archive.field("launch", generation.launch);
    archive.field("cause", generation.cause);
    archive.field("instead_of", generation.instead_of);
}

static void serialize(Archive& archive, RefusedDeploy& refused) {
    archive.field("generation", refused.generation);
    archive.field("directory", refused.directory);
    archive.field("error", refused.error);
    archive.field("at", refused.at);
    archive.field("retry", refused.retry);
}

static void serialize(Archive& archive, App& app) {
    archive.field("config", app.config);
    archive.field("removed", app.removed);
    archive.field("pools", app.pools);
    archive.field("last_generation", app.last_generation);
    archive.field("current", app.current);
    archive.field("candidate", app.candidate);
    archive.field("next", app.next);
    archive.field("refusal", app.refused);
    archive.field("stamp_known", app.stamp_known);
    archive.field("stamps", app.stamps);
    archive.field("holds", app.holds);
    archive.field("releases", app.releases);
}

void serialize(Archive& archive, Host& host) {
    archive.field("max_workers", host.max_workers);
    archive.field("last_worker", host.last_worker);
    archive.field("apps", host.apps);
}

static void serialize(Archive& archive, Instance& instance) {
    archive.field("running", instance.running);
    archive.field("pid", instance.pid);
    archive.field("since", instance.since);
    archive.field("outdated", instance.outdated);
    archive.field("stop_sent", instance.stop_sent);
    archive.field("finished", instance.finished);
    archive.field("starts", instance.starts);
    archive.field("failures", instance.failures);
    archive.field("retry_at", instance.retry_at);
    archive.field("last_exit", instance.last_exit);
    archive.field("only_tasks", instance.only_tasks);
}

void serialize(Archive& archive, Program& program) {
    archive.field("config", program.config);
    archive.field("app", program.app);
    archive.field("wanted", program.wanted);
    archive.field("removed", program.removed);
    archive.field("generation", program.generation);
    archive.field("instances", program.instances);
    archive.field("pending", program.pending);
}

} // namespace drover::policy
