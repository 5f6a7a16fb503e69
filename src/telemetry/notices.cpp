#include "telemetry/notices.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::telemetry {
namespace {

struct Trouble {
    std::string_view kind; ///< An alert's, where there is one.
    const char* level;
    const char* title;
};

/// The worst first.
constexpr std::array<Trouble, 21> troubles{{
    {"broker_unreachable", "error", "A queue server cannot be used"},
    {"cannot_boot", "error", "Workers cannot boot"},
    {"cannot_pop", "error", "Workers cannot take jobs"},
    {"fleet_unreachable", "error", "The fleet cannot be reached"},
    {"host_silent", "error", "A host is silent"},
    {"crash_loop", "error", "Processes keep ending"},
    {"schedule", "error", "No scheduled task is run"},
    {"breaker_open", "error", "A breaker holds jobs"},
    {"failures", "error", "Jobs are failing"},
    {"deploy_refused", "error", "Deploy refused"},
    {"rolled_back", "error", "Rolled back"},
    {"max_wait", "error", "Jobs wait too long"},
    {"max_backlog", "error", "Too many jobs wait"},
    {"job_killed", "error", "A job was killed"},
    {"task_failed", "error", "A task has failed"},
    {"task_missed", "error", "A task was missed"},
    {"task_skipped", "warning", "A task keeps being skipped"},
    {"maintenance", "warning", "Maintenance mode"},
    {"pool", "warning", "A pool has a problem"},
    {"paused", "warning", "Paused"},
    {"master", "warning", "The master has a problem"},
}};

std::string_view trouble_of(ProblemKind kind, bool has_outage) {
    if (kind == ProblemKind::maintenance)
        return "maintenance";
    if (has_outage && kind != ProblemKind::other)
        return "broker_unreachable";
    if (kind == ProblemKind::boot)
        return "cannot_boot";
    return kind == ProblemKind::pop ? "cannot_pop" : "pool";
}

class NoticeList {
public:
    explicit NoticeList(const Snapshot& snapshot) {
        for (const auto& app : snapshot.apps)
            add_app(app);
        for (const auto& alert : snapshot.alerts)
            add_alert(alert);
        add_master(snapshot);
    }

    [[nodiscard]] std::vector<NoticeSnapshot> notices() const {
        std::vector<NoticeSnapshot> result;
        for (const auto& [kind, level, title] : troubles) {
            if (const auto found = causes_.find(kind); found != causes_.end())
                result.push_back({std::string(kind), level, title, found->second});
        }
        return result;
    }

private:
    void add(std::string_view kind, const std::string& subject, const std::string& text) {
        auto& causes = causes_[std::string(kind)];
        auto cause = std::ranges::find(causes, text, &CauseSnapshot::text);
        if (cause == causes.end())
            cause = causes.insert(cause, {text});
        if (!subject.empty())
            cause->subjects.push_back(subject);
    }

    void add_app(const AppSnapshot& app) {
        const bool has_outage =
            std::ranges::any_of(app.pools, [](const PoolSnapshot& pool) { return pool.outage.has_value(); });
        for (const auto& pool : app.pools)
            add_pool(PoolId{app.name, pool.name}.text(), pool);
        if (app.fleet)
            add_fleet(app.name, *app.fleet, has_outage);
        if (app.schedule && app.schedule->problem)
            add("schedule", app.name, *app.schedule->problem);
        if (app.refused)
            add("deploy_refused", app.name, app.refused->release + ": " + app.refused->error);
        if (app.rollback)
            add("rolled_back", app.name,
                fmt::format("the workers run {}, and not {}; the next deploy ends that", app.release,
                            app.rollback->instead_of));
    }

    void add_fleet(const std::string& app, const FleetSnapshot& fleet, bool has_outage) {
        if (fleet.problem)
            add(has_outage ? "broker_unreachable" : "fleet_unreachable", app, *fleet.problem);
        for (const auto& host : fleet.silent_hosts)
            add("host_silent", app, host.description());
    }

    void add_pool(const std::string& subject, const PoolSnapshot& pool) {
        // The outage leads its notice, and what follows from it comes after.
        if (pool.outage) {
            add("broker_unreachable", subject, *pool.outage);
            pools_without_broker_.insert(subject);
        }
        for (const auto& [kind, text, cause] : pool.problems) {
            if (text != pool.outage)
                add(trouble_of(kind, pool.outage.has_value()), subject, cause.empty() ? text : cause);
        }
        if (pool.outage || std::ranges::count(pool.problems, ProblemKind::crash, &Problem::kind) == 0)
            pools_without_crash_loop_.insert(subject);
        if (pool.state == PoolState::paused)
            add("paused", subject, "no job starts");
    }

    /// An alert outlasts its cause by some seconds, so it is left out where the state tells the same.
    void add_alert(const AlertSnapshot& alert) {
        const auto& kind = alert.kind;
        if (kind == "broker_unreachable" || kind == "deploy_refused" || kind == "rolled_back")
            return;
        // Such an alert goes on without a reading, since nothing shows that the jobs are gone.
        const auto pool = alert.subject.substr(0, alert.subject.find('/', alert.subject.find('/') + 1));
        if ((kind == "max_wait" || kind == "max_backlog") && pools_without_broker_.contains(pool))
            add("broker_unreachable", alert.subject, "when it was last read, " + alert.message);
        else if (kind != "crash_loop" || !pools_without_crash_loop_.contains(alert.subject))
            add(kind, alert.subject, alert.message);
    }

    void add_master(const Snapshot& snapshot) {
        if (snapshot.history_problem)
            add("master", "", "attempts are missing from the history: " + *snapshot.history_problem);
        for (const auto& file : snapshot.unwritable_logs)
            add("master", "",
                file + " cannot be written; its lines and the cause go to Drover's standard output");
        if (snapshot.dashboard_problem)
            add("master", "", "no dashboard: " + *snapshot.dashboard_problem);
    }

    std::map<std::string, std::vector<CauseSnapshot>, std::less<>> causes_; ///< By kind.
    std::set<std::string> pools_without_broker_;
    /// Such an alert for one of these is over, or is told as a failed boot or an outage.
    std::set<std::string> pools_without_crash_loop_;
};

} // namespace

std::vector<NoticeSnapshot> notices_of(const Snapshot& snapshot) {
    return NoticeList(snapshot).notices();
}

} // namespace drover::telemetry
