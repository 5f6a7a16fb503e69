#pragma once

#include "fleet/fleets.hpp"
#include "jobs/history/recorder.hpp"
#include "programs/supervisor.hpp"
#include "telemetry/alerts/alert_monitor.hpp"
#include "telemetry/snapshot.hpp"
#include "web/dashboard.hpp"
#include "workers/supervisor.hpp"

namespace drover::master {

/// Gathers the snapshot from the components. It only reads them.
class SnapshotTaker {
public:
    struct Scope {
        std::vector<policy::Ref<policy::App>> apps;
        bool whole_host = false; ///< Also what lies outside any app.
        bool with_process_usage =
            true; ///< CPU time and a running job's memory, which cost a read of /proc each.
    };

    SnapshotTaker(const policy::Host& host, const workers::Supervisor& workers,
                  const programs::Supervisor& programs, const policy::Schedules& schedules,
                  const queues::Brokers& brokers, const fleet::Fleets& fleets,
                  const telemetry::AlertMonitor& alerts, const telemetry::Log& log,
                  const web::Dashboard& dashboard, const jobs::Recorder& history);

    [[nodiscard]] telemetry::Snapshot take(const Scope& scope) const;

private:
    [[nodiscard]] telemetry::AppSnapshot app_of(const policy::App& app, const Scope& scope,
                                                Seconds now) const;
    [[nodiscard]] telemetry::PoolSnapshot pool_of(const PoolId& id, const policy::Pool& pool,
                                                  const Scope& scope, Seconds now) const;

    const policy::Host& host_;
    const workers::Supervisor& workers_;
    const programs::Supervisor& programs_;
    const policy::Schedules& schedules_;
    const queues::Brokers& brokers_;
    const fleet::Fleets& fleets_;
    const telemetry::AlertMonitor& alerts_;
    const telemetry::Log& log_;
    const web::Dashboard& dashboard_;
    const jobs::Recorder& history_;
};

/// One line for `systemctl status`.
std::string status_line(const policy::Host& host);

} // namespace drover::master
