// The commands that show the master as it is now.

#include "master/commands/commands.hpp"
#include "master/snapshot.hpp"
#include "telemetry/metrics.hpp"
#include "telemetry/notices.hpp"

namespace drover::master {

void add_status_commands(Dispatcher& dispatcher, HostRef host, const SnapshotTaker& snapshots,
                         const telemetry::Statistics& statistics, const web::Dashboard& dashboard) {
    dispatcher.answer_at_once("status", [host, &snapshots](const Call& call) {
        const bool whole_host = is_admin(call.uid) && call.request.target.empty();
        auto snapshot = snapshots.take({find_apps(host, call), whole_host});
        snapshot.notices = telemetry::notices_of(snapshot);
        return to_json(snapshot);
    });

    dispatcher.answer_at_once("metrics", [host, &snapshots, &statistics](const Call&) {
        const auto snapshot =
            snapshots.take({.apps = policy::apps_of(host), .whole_host = true, .with_process_usage = false});
        return telemetry::metrics_text(snapshot, statistics);
    });

    dispatcher.answer_at_once("health", [host](const Call&) {
        if (host->stopping)
            throw control::CommandError(control::failed, "stopping");
        return "ok";
    });

    dispatcher.answer_at_once("dashboard", [&dashboard](const Call&) { return dashboard.link(); });
}

} // namespace drover::master
