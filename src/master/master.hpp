#pragma once

#include "fleet/commands.hpp"
#include "master/commands/dispatcher.hpp"
#include "master/jobs/job_finder.hpp"
#include "master/pause_file.hpp"
#include "master/release_file.hpp"
#include "master/snapshot.hpp"
#include "master/upgrade/upgrader.hpp"
#include "os/clock.hpp"
#include "os/machine.hpp"
#include "os/notify.hpp"
#include "policy/configure.hpp"
#include "telemetry/statistics/sampler.hpp"

namespace drover::master {

/// Makes the components, gives each what it uses, and runs the tick: gather news, let the policy plan, carry
/// out its orders.
class Master {
public:
    /// Both throw std::exception. The second takes the handover's descriptors, other than the caller's and
    /// the old binary's.
    Master(const Settings& settings, const config::Config& config);
    explicit Master(const Handover& handover);

    /// Returns once it has stopped.
    void run();
    /// Carries out one request, and stops.
    control::Reply run_only(const control::Request& request);
    void pause_all();
    [[nodiscard]] const policy::Host& state() const { return host_; }
    void note(Level level, const std::string& text) { events_.add(level, {}, text, Topic::command); }

private:
    Master(const Settings& settings, os::Fd lock, os::Fd listener);

    void add_commands();
    void watch_signals();
    void note_lasting_pauses();
    /// Brings every component in line with the file.
    policy::Changes configure(config::Config config);

    void tick();
    void follow_symlinks(Seconds now);
    std::vector<policy::Order> plan();
    void schedule_next_tick(Seconds planned_at);
    [[nodiscard]] bool has_drained() const;
    void finish_stopping(Seconds now);

    [[nodiscard]] policy::Activity activity(Seconds now) const;
    [[nodiscard]] Handover save() const;
    void restore(const Handover& handover);

    // Each may use those above it, which outlive it.
    Settings settings_;
    os::StateFiles state_files_;
    bridge::RuntimeDirectory runtime_;
    os::Loop loop_;
    os::Machine machine_;
    os::Notifier notifier_;
    os::Ticker ticker_;
    os::Reaper reaper_;

    policy::Host host_;
    telemetry::Log log_;
    telemetry::Statistics statistics_;
    telemetry::EventLog events_;
    telemetry::Sampler sampler_;
    PauseFile pauses_;
    ReleaseFile releases_;
    jobs::Recorder history_;
    jobs::HistorySearches searches_;

    bridge::ChannelRegistry channels_;
    queues::Brokers brokers_;
    workers::Supervisor workers_;
    programs::Supervisor programs_;
    jobs::StoreRequests store_requests_;
    fleet::Fleets fleets_;
    schedule::Scheduler scheduler_;
    telemetry::AlertMonitor alerts_;
    fleet::Commands fleet_commands_;
    HostJobs host_jobs_;
    fleet::Questions questions_;
    JobFinder finder_;

    Dispatcher dispatcher_;
    control::Server server_;
    web::Dashboard dashboard_;
    SnapshotTaker snapshots_;
    Upgrader upgrader_;
    std::vector<os::SignalWatch> signals_;

    int cores_;
    bool has_stopped_ = false;
    Seconds tick_due_ = os::now(); ///< At the latest.
    Seconds symlinks_read_ = long_ago;
    std::optional<Seconds> drained_at_;
    std::optional<Seconds> cleared_up_at_;
};

} // namespace drover::master
