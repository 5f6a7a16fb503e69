#pragma once

#include "jobs/history/recorder.hpp"
#include "policy/schedule/plan.hpp"
#include "schedule/fleet_minutes.hpp"
#include "schedule/mutex_freer.hpp"
#include "schedule/run_starter.hpp"
#include "schedule/schedule_file.hpp"
#include "workers/output/output_keeper.hpp"

namespace drover::schedule {

/// Runs each app's `schedule:run` at each minute, and follows its tasks to their end.
class Scheduler {
public:
    struct SavedRun {
        RunInfo info;
        int output = -1;
        std::string unfinished_line;
    };
    /// Its part of an upgrade's handover.
    struct Saved {
        policy::Schedules schedules;
        std::vector<SavedRun> runs;

        [[nodiscard]] std::vector<int> descriptors() const;
    };

    Scheduler(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
              os::Reaper& reaper, const bridge::RuntimeDirectory& runtime, const os::StateFiles& state_files,
              bridge::ChannelRegistry& channels, workers::Templates& templates,
              workers::SharedOutputs& shared_outputs, fleet::Fleets& fleets, jobs::Recorder& history);

    /// Goes on from where the last master has left off, and takes on its runs.
    void resume();
    /// Call after each plan.
    void review();
    /// Call once it is no longer busy, as the master stops.
    void close();

    /// Has the app tell its tasks, unless they are known for the present release and minute.
    Answer list_tasks(policy::Ref<policy::App> app);
    /// Throws control::CommandError.
    Answer run_task(policy::Ref<policy::App> app, const std::string& task);

    [[nodiscard]] const policy::Schedules& state() const { return schedules_; }
    /// Whether a stop has to wait for it.
    [[nodiscard]] bool is_busy() const;
    /// Whether an upgrade has to.
    [[nodiscard]] bool is_starting() const;
    /// The directories that this app's runs have started from.
    [[nodiscard]] std::vector<std::string> releases_of(const std::string& app) const;
    [[nodiscard]] bool has_run_before(const std::string& app, int generation) const;

    /// Ends the processes that hold this version's code, and are quick to start anew.
    void prepare_upgrade();
    [[nodiscard]] Saved save() const;
    /// Takes the descriptors too.
    void restore(const Saved& saved);

private:
    RunProcess& add(const RunInfo& info);
    RunProcess& start(policy::Ref<policy::App> app, const policy::Run& run);
    void send_order(RunProcess& run);
    void write_process_file(const RunProcess& run);
    void adopt_survivor(const bridge::ProcessFile& file);

    /// Returns whether it is over.
    bool follow(RunProcess& run, policy::Clocks clocks);
    void record(const RunProcess& run, const policy::EndedTask& ended);
    void remove(RunProcess& run);
    void carry_out(const std::string& name, const policy::SchedulePlan& plan, Seconds now);
    void kill(RunProcess& run, Seconds now);
    void review_app(const std::string& name, policy::Schedule& schedule, policy::Clocks clocks);
    void keep_outputs(Seconds now);
    void announce_wait();

    [[nodiscard]] policy::Run& state_of(const RunInfo& run) {
        return schedules_.at(run.app).runs.at(run.token);
    }

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    const bridge::RuntimeDirectory& runtime_;
    workers::SharedOutputs& shared_outputs_;
    jobs::Recorder& history_;

    policy::Schedules schedules_;
    RunProcesses runs_;
    std::map<std::string, std::string> logged_problems_; ///< By app.
    std::int64_t recorded_tasks_ = 0;
    bool has_announced_wait_ = false;
    ScheduleFile file_;
    FleetMinutes fleet_;
    MutexFreer mutexes_;
    workers::OutputKeeper output_keeper_;
    RunStarter starter_;
};

} // namespace drover::schedule
