#include "master/snapshot.hpp"

#include <cmath>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "os/clock.hpp"
#include "policy/workers/reports.hpp"

namespace drover::master {
namespace {

using policy::Phase;

/// No healthy pop takes this long.
constexpr Seconds slow_pop = 3;

double rounded(Seconds span) {
    return std::round(span * 1000) / 1000;
}

Json or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

/// Commands are left out, since their arguments may be secrets.
Json programs_of(const policy::Programs& programs, const std::string& app) {
    const Seconds now = os::now();
    Json result = Json::array();
    for (const auto& [name, program] : programs) {
        if (program.app != app)
            continue;
        Json processes = Json::array();
        for (const auto& [number, instance] : program.instances)
            processes.push_back(
                {{"instance", program.config.invocation.first_instance + number},
                 {"state", policy::state_of(program, instance, now)},
                 {"pid", instance.pid == 0 ? Json() : Json(instance.pid)},
                 {"age_seconds", instance.running ? Json(rounded(now - instance.since)) : Json()},
                 {"starts", instance.starts},
                 {"last_exit", or_null(instance.last_exit)}});
        result.push_back({{"name", program.config.name},
                          {"user", program.config.invocation.user.name},
                          {"count", program.config.count},
                          {"processes", processes}});
    }
    return result;
}

class Report {
public:
    Report(const Crew& crew, const Brokers& brokers) : crew_(crew), brokers_(brokers) {}

    [[nodiscard]] Json app(const policy::App& app) const {
        const pid_t template_pid = crew_.templates().pid_of(app);
        Json result{{"name", app.config.name},
                    {"directory", app.config.launch.directory},
                    {"release", app.current.launch.directory},
                    {"generation", app.current.id},
                    {"user", app.current.launch.user.name},
                    {"deploying", app.candidate || app.next},
                    {"refused", nullptr},
                    {"template_pid", template_pid == 0 ? Json() : Json(template_pid)},
                    {"plain_start_reason", or_null(app.removed ? "" : crew_.templates().obstacle(app))},
                    {"pools", Json::array()}};
        if (const auto& refusal = app.refusal; refusal.generation != 0)
            result["refused"] = {{"release", refusal.directory},
                                 {"error", refusal.error},
                                 {"seconds_ago", rounded(now_ - refusal.at)}};
        for (const auto& entry : app.pools)
            result["pools"].push_back(pool({app.config.name, entry.first}, entry.second));
        return result;
    }

private:
    [[nodiscard]] Json pool(const PoolName& name, const policy::Pool& pool) const {
        const auto known = brokers_.known().find(name);
        const auto broker = known == brokers_.known().end() ? queues::Broker() : known->second.broker;
        Link* link = brokers_.link_of(name);
        const char* depth = pool.depth == policy::Depth::pending   ? "pending"
                            : pool.depth == policy::Depth::unknown ? "unknown"
                            : link && link->source().is_tracking() ? "tracking"
                                                                   : "polling";
        Json result{
            {"name", name.second},
            {"state", pool.removed             ? "removed"
                      : pool.is_paused()       ? "paused"
                      : pool.boot_failures > 0 ? "failing"
                                               : "running"},
            {"balance", name_of(pool.config.balance)},
            {"min_workers", pool.config.min_workers},
            {"max_workers", pool.config.max_workers},
            {"scaled", pool.scaled},
            {"wanted_workers", pool.size},
            {"connection", or_null(broker.connection)},
            {"driver", or_null(broker.driver)},
            {"depth", depth},
            {"maintenance", pool.maintenance},
            {"fleet_hosts", pool.fleet.hosts},
            {"fleet_paused", pool.fleet.paused},
            {"fleet_leases", pool.config.fleet_max_workers > 0 ? Json(pool.fleet.slots.granted) : Json()},
            {"boot_failures", pool.boot_failures},
            {"jobs", {{"done", 0}, {"released", 0}, {"failed", 0}}},
            {"exits", pool.exits},
            {"problems", problems(pool, link ? link->problem(name) : "")},
            {"queues", queues(pool)}};
        result["jobs"].update(Json(pool.outcomes));
        Json& workers = result["workers"] = Json::array();
        for (const auto& entry : pool.workers)
            workers.push_back(worker(pool, entry.second));
        return result;
    }

    [[nodiscard]] bool is_stuck(const policy::Pool& pool, const policy::Worker& worker) const {
        return worker.phase == Phase::looking && now_ - worker.since > slow_pop + pool.config.work.rest;
    }

    [[nodiscard]] std::vector<std::string> problems(const policy::Pool& pool,
                                                    const std::string& broker_error) const {
        std::vector<std::string> found;
        if (pool.boot_failures > 0)
            found.push_back(fmt::format("cannot boot ({} in a row, next try in {}): {}",
                                        count_of(pool.boot_failures, "failure"),
                                        format_duration(std::max(0.0, pool.retry_at - now_)), pool.failure));
        else if (pool.crashes > 0 && now_ - pool.failed_at < 60)
            found.push_back(fmt::format("a worker died {} ago: {}", format_duration(now_ - pool.failed_at),
                                        pool.failure));
        if (!broker_error.empty())
            found.push_back(broker_error);
        if (pool.maintenance)
            found.emplace_back("the app is in maintenance mode, so no job starts until `artisan up`");
        if (pool.short_of_memory)
            found.emplace_back("not growing: the host is short of memory");
        for (const auto& [text, reported] : pool.warnings) {
            if (now_ - reported < policy::warning_life)
                found.push_back(text);
        }
        int stuck = 0;
        std::string pop_error;
        for (const auto& [id, worker] : pool.workers) {
            stuck += is_stuck(pool, worker) ? 1 : 0;
            if (pop_error.empty())
                pop_error = crew_.workers().at(id).pop_error;
        }
        if (stuck > 0)
            found.push_back(count_of(stuck, "worker") + " stuck in a pop");
        if (!pop_error.empty())
            found.push_back("workers cannot pop: " + pop_error);
        for (const auto& lane : pool.lanes) {
            if (lane.stalled() && pop_error.empty() && found.size() < 20)
                found.push_back(
                    fmt::format("{} seems to hold jobs, but the app hands out none", lane.config.name));
        }
        return found;
    }

    static Json queues(const policy::Pool& pool) {
        std::vector<int> serving(pool.lanes.size());
        auto running = pool.running_by_queue();
        for (const auto& [id, worker] : pool.workers) {
            if (worker.lane >= 0 && worker.holds_slot())
                ++serving[static_cast<std::size_t>(worker.lane)];
        }
        Json result = Json::array();
        for (const auto& lane : pool.lanes) {
            for (const auto& name : split(lane.config.name, ',')) {
                const auto queue = pool.queues.find(name);
                if (queue == pool.queues.end())
                    continue;
                Json& entry = result.emplace_back();
                entry["name"] = name;
                entry["waiting"] = pool.depth == policy::Depth::known ? Json(queue->second.waiting) : Json();
                const auto& state = queue->second;
                entry["waiting_capped"] = state.capped && state.waiting > 0;
                entry["oldest_wait_seconds"] =
                    state.waiting > 0 ? Json(rounded(state.oldest_wait(os::now(), os::unix_time()))) : Json();
                entry["oldest_wait_estimated"] = state.waiting > 0 && state.oldest == 0;
                entry["delayed"] =
                    pool.depth == policy::Depth::known && state.delayed >= 0 ? Json(state.delayed) : Json();
                entry["paused"] = state.paused;
                entry["found"] = lane.found;
                entry["running"] = running[name];
                entry["workers"] = serving[static_cast<std::size_t>(queue->second.lane)];
            }
        }
        return result;
    }

    [[nodiscard]] Json worker(const policy::Pool& pool, const policy::Worker& worker) const {
        const WorkerProcess& process = crew_.workers().at(worker.id);
        Json result;
        result["pid"] = worker.pid == 0 ? Json() : Json(worker.pid);
        result["state"] = is_stuck(pool, worker) ? "stuck" : name_of(worker.phase);
        result["queue"] =
            worker.lane < 0 ? Json() : Json(pool.lanes[static_cast<std::size_t>(worker.lane)].config.name);
        result["leaving"] = or_null(name_of(worker.dismissed));
        result["generation"] = worker.generation;
        result["release"] = process.release;
        result["forked"] = !process.template_token.empty();
        result["age_seconds"] = rounded(now_ - worker.born);
        result["jobs"] = worker.jobs;
        result["memory_bytes"] = worker.memory;
        result["cpu_seconds"] = rounded(os::cpu_time_of(worker.pid));
        result["job"] = nullptr;
        if (const auto& job = worker.job; worker.phase == Phase::busy)
            result["job"] = {{"id", job.id},
                             {"name", job.name},
                             {"queue", job.queue},
                             {"attempt", job.attempt},
                             {"seconds", rounded(now_ - job.started)},
                             {"memory_bytes", os::anonymous_memory(worker.pid)}};
        return result;
    }

    const Crew& crew_;
    const Brokers& brokers_;
    Seconds now_ = os::now();
};

} // namespace

std::string status_json(const Parts& from, const std::vector<policy::App*>& apps, bool whole_host) {
    const Context& context = from.context;
    const auto& host = context.host;
    Json status{{"version", DROVER_VERSION},
                {"pid", getpid()},
                {"state", host.stopping ? "stopping" : "running"},
                {"uptime_seconds", rounded(os::now() - context.settings.started)},
                {"max_workers", host.max_workers},
                {"log_lines_dropped", context.log.dropped()},
                {"apps", Json::array()}};
    const Report report(from.crew, from.brokers);
    for (const policy::App* app : apps) {
        Json& entry = status["apps"].emplace_back(report.app(*app));
        entry["programs"] = programs_of(from.programs.state, app->config.name);
        entry["fleet"] = app->config.fleet.enabled
                             ? Json{{"problem", or_null(from.fleets.problem(app->config.name))}}
                             : Json();
    }
    status["unwritable_logs"] = whole_host ? context.log.unwritable() : std::vector<std::string>();
    status["host"] = os::host_name();
    status["dashboard_problem"] = or_null(whole_host ? from.dashboard.problem() : "");
    Json& alerts = status["alerts"] = Json::array();
    for (const auto& entry : from.monitor.alerts) {
        const auto& alert = entry.second;
        if (whole_host || std::ranges::any_of(apps, [&](auto* app) { return app->config.name == alert.app; }))
            alerts.push_back({{"kind", alert.kind},
                              {"app", or_null(alert.app)},
                              {"subject", alert.subject},
                              {"message", alert.text},
                              {"seconds", rounded(os::now() - alert.since)}});
    }
    status["programs"] = whole_host ? programs_of(from.programs.state, "") : Json::array();
    return status.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string status_line(const policy::Host& host) {
    long workers = 0;
    long busy = 0;
    long failing = 0;
    policy::each_pool(host, [&](const policy::App&, const policy::Pool& pool) {
        workers += std::ssize(pool.workers);
        failing += pool.boot_failures > 0 ? 1 : 0;
        for (const auto& entry : pool.workers)
            busy += entry.second.phase == Phase::busy ? 1 : 0;
    });
    if (host.stopping)
        return "stopping: waiting for " + count_of(busy, "job");
    return fmt::format("{}, {} busy{}", count_of(workers, "worker"), busy,
                       failing > 0 ? "; " + count_of(failing, "pool") + " cannot boot" : "");
}

} // namespace drover::master
