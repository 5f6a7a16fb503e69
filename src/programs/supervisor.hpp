#pragma once

#include "bridge/runtime_directory.hpp"
#include "os/processes/child.hpp"
#include "os/processes/process.hpp"
#include "os/ticker.hpp"
#include "policy/programs.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::programs {

/// What is known of a program's process, as plain data that an upgrade carries over.
struct ProgramInfo {
    std::string program;
    int instance = 0;
    std::string token;
    std::string release; ///< Of its app, if it has one.
    os::Process process;
    bool is_child = true;           ///< Else an earlier master's.
    std::optional<int> wait_status; ///< Once it has ended. The rest of its session may live on.
    bool killed = false;
};

/// Runs the processes of `programs`. Each leads a session, and has ended when all of that session has.
class Supervisor {
public:
    struct SavedProcess {
        ProgramInfo info;
        int output = -1;
        std::string unfinished_line;
        std::vector<int> run_outputs;
    };
    /// Its part of an upgrade's handover.
    struct Saved {
        policy::Programs programs;
        std::vector<SavedProcess> processes;

        [[nodiscard]] std::vector<int> descriptors() const;
    };

    Supervisor(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
               os::Reaper& reaper, const bridge::RuntimeDirectory& runtime);

    /// Returns what it has changed.
    std::vector<std::string> configure(const config::Config& config);
    /// With `anew`, what runs is replaced.
    void start(const std::string& name, bool anew);
    void stop(const std::string& name);
    /// Reports the processes that have ended, and carries out the policy's orders. Call after each plan.
    void review(Seconds now);
    /// Has what an earlier master left running replaced, so that no program runs twice.
    void adopt_survivors();

    [[nodiscard]] const policy::Programs& state() const { return programs_; }
    [[nodiscard]] bool any_running() const { return !running_.empty(); }
    /// The directories that this app's programs run from.
    [[nodiscard]] std::vector<std::string> releases_of(const std::string& app) const;

    [[nodiscard]] Saved save() const;
    /// Takes the descriptors too.
    void restore(const Saved& saved);
    /// After an upgrade from 0.1.0.
    void adopt_rules_of_file(const config::Config& file) {
        policy::adopt_rules_of_file(programs_, *host_, file);
    }

private:
    using Place = std::pair<std::string, int>; ///< A program and the number of its instance.
    struct Running : ProgramInfo {
        telemetry::OutputLines lines;
        std::unique_ptr<os::Child> child;
        std::unique_ptr<os::OutputReader> output;
        // For a scheduler.
        std::vector<std::unique_ptr<os::OutputReader>> run_outputs;
        std::vector<os::Process> tasks; ///< As last seen.
    };

    void carry_out(const policy::ProgramOrder& order);
    void start_process(const Place& place);
    void spawn(const Place& place, const config::Launch* app);
    void announce_start(const Running& running);
    /// `output` may be empty.
    Running& add(const ProgramInfo& info, os::Fd output, std::unique_ptr<os::Child> child = nullptr);
    [[nodiscard]] os::Child::Options child_options(const Place& place);
    bool has_ended(const Running& running);
    void report_end(Running& running, Seconds now);

    [[nodiscard]] bool is_scheduler(const ProgramInfo& info) const;
    [[nodiscard]] const policy::Instance& instance_of(const ProgramInfo& info) const;
    /// Sends the signal to the scheduler's own processes, and not to its tasks.
    void signal_scheduler(Running& running, int signal);
    void read_run_outputs(Running& running, std::vector<os::Fd> pipes);
    /// Returns whether all of it has ended. Once only tasks are left, it moves to another place.
    bool review_scheduler(Running& running, Seconds now);
    void report_exit(const Running& running, Seconds now);

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    const bridge::RuntimeDirectory& runtime_;
    policy::Programs programs_;
    std::map<Place, Running> running_;
};

} // namespace drover::programs
