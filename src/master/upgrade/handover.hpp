#pragma once

// What a master passes to the binary that it executes. Each component's part, and the keys that it is stored
// under, are in that component's folder: see each `handover.cpp`.

#include "fleet/fleets.hpp"
#include "jobs/history/recorder.hpp"
#include "master/pause_file.hpp"
#include "master/settings.hpp"
#include "programs/supervisor.hpp"
#include "schedule/scheduler.hpp"
#include "telemetry/alerts/alert_monitor.hpp"
#include "web/dashboard.hpp"
#include "workers/supervisor.hpp"

namespace drover::master {

/// Holds the number of the descriptor that the handover is read from.
constexpr const char* handover_variable = "DROVER_HANDOVER";
/// Set when a new binary has failed and passes the handover back: why it failed.
constexpr const char* failure_variable = "DROVER_HANDOVER_FAILED";
/// What `drover take-over` prints in every version, so that no other program that exits 0 passes for Drover.
constexpr const char* take_over_marker = "this Drover can take over";

struct Handover {
    std::string version;
    Settings settings;
    // These four are descriptors, or -1.
    int lock = -1;
    int listener = -1;
    int caller = -1; ///< Of the `drover upgrade` that waits.
    int old_binary = -1;
    std::uint64_t descriptor_limit = 0; ///< For children. 0: the one that the new binary starts with.

    policy::Host host;
    bool has_secrets = true; ///< False from a version that withheld no variable.
    PauseFile::Saved pauses;
    telemetry::Log::Settings log;
    telemetry::Statistics statistics;
    std::optional<jobs::Recorder::Saved> history; ///< Nothing from a version without one.
    telemetry::AlertMonitor::Saved alerts;
    queues::Brokers::Saved brokers;
    workers::Supervisor::Saved workers;
    programs::Supervisor::Saved programs;
    fleet::Fleets::Saved fleets;
    schedule::Scheduler::Saved scheduler;
    web::Dashboard::Saved dashboard;

    /// All that have to stay open across exec.
    [[nodiscard]] std::vector<int> descriptors() const;
};

/// A file in memory, because it holds passwords. Throws std::system_error.
os::Fd write_handover(const Handover& handover);
/// Throws std::exception.
Handover read_handover(int fd);

/// Executes `binary`, or the program open at `binary_fd`, on the handover in the file `state`. Returns only
/// by throwing std::system_error.
void execute_master(const std::string& binary, int binary_fd, const Handover& handover, int state);

} // namespace drover::master
