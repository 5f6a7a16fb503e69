#pragma once

// The master's handlers, a file for each group. Each function registers its group's, which keep references to
// what they are given. control/command_table.cpp says who may send each command, and how.

#include "master/commands/targets.hpp"
#include "policy/configure.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::bridge {
class ChannelRegistry;
}
namespace drover::fleet {
class Commands;
}
namespace drover::jobs {
class StoreRequests;
}
namespace drover::os {
class Notifier;
}
namespace drover::programs {
class Supervisor;
}
namespace drover::schedule {
class Scheduler;
}
namespace drover::telemetry {
class Sampler;
}
namespace drover::web {
class Dashboard;
}
namespace drover::workers {
class Supervisor;
}

namespace drover::master {

class JobFinder;
class PauseFile;
class SnapshotTaker;
class Upgrader;
struct Settings;

using HostRef = policy::Ref<policy::Host>;
using Configure = std::function<policy::Changes(config::Config)>;

/// status.cpp: status, metrics, health and dashboard.
void add_status_commands(Dispatcher& dispatcher, HostRef host, const SnapshotTaker& snapshots,
                         const telemetry::Statistics& statistics, const web::Dashboard& dashboard);

/// statistics.cpp: figures, recent and timeline.
void add_statistics_commands(Dispatcher& dispatcher, HostRef host, const telemetry::Statistics& statistics,
                             telemetry::Sampler& sampler);

/// logs.cpp
void add_logs_command(Dispatcher& dispatcher, HostRef host, const programs::Supervisor& programs,
                      const telemetry::Log& log);

/// deploy.cpp: restart, rollback and releases.
void add_deploy_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                         const workers::Supervisor& workers, programs::Supervisor& programs,
                         const schedule::Scheduler& scheduler);
/// The call's `watch`, or 0. It refuses a second watch of one app.
Seconds watch_length_of(const Call& call, const policy::App& app);

/// programs.cpp: start and stop-program. `restart` passes a program's name on to restart_program().
void add_program_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                          programs::Supervisor& programs);
Dispatcher::Progress restart_program(const Call& call, HostRef host, telemetry::EventLog& events,
                                     programs::Supervisor& programs);

/// scale.cpp
void add_scale_command(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events);

/// pauses.cpp: pause and resume.
void add_pause_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events, PauseFile& pauses);
/// What the call's `queue` and `class` name within its target. With `to_pause`, a name that is surely a
/// mistake is refused.
policy::HoldTarget hold_target_of(const Call& call, const Target& target, bool to_pause);

/// reload.cpp
void add_reload_command(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                        const Settings& settings, const os::Notifier& notifier, const Configure& configure,
                        const programs::Supervisor& programs, const web::Dashboard& dashboard);

/// jobs/failed.cpp: all of failed-* and batches-*.
void add_failed_job_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                             jobs::StoreRequests& store_requests);

/// jobs/find.cpp: jobs-list, jobs-count, jobs-show and jobs-cancel.
void add_find_job_commands(Dispatcher& dispatcher, HostRef host, JobFinder& finder);

/// jobs/change.cpp: the other jobs-*, which change waiting jobs.
void add_change_job_commands(Dispatcher& dispatcher, HostRef host, const Settings& settings,
                             telemetry::EventLog& events, jobs::StoreRequests& store_requests);

/// schedule.cpp: schedule and schedule-run.
void add_schedule_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                           schedule::Scheduler& scheduler);

/// fleet.cpp: all of fleet-*.
void add_fleet_commands(Dispatcher& dispatcher, HostRef host, fleet::Commands& fleet);

/// lifecycle.cpp: stop and upgrade.
void add_lifecycle_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                            const Settings& settings, os::Notifier& notifier, Upgrader& upgrader);

/// attach.cpp
void add_attach_command(Dispatcher& dispatcher, control::Server& server, bridge::ChannelRegistry& channels);

} // namespace drover::master
