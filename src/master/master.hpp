#pragma once

#include "master/upgrade/upgrade.hpp"
#include "os/clock.hpp"

namespace drover::master {

/// Feeds what happens to the policy, and carries out what that decides.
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
    void note(Level level, const std::string& text) { context_.note(level, text, telemetry::Topic::command); }

private:
    Master(const Settings& settings, os::Fd lock, os::Fd listener);

    void learn_from_file();
    void watch_signals();
    void handle(const control::Caller& caller, const control::Request& request);
    void plan_within(Seconds delay);
    void notice_stall();
    void tick();
    [[nodiscard]] Seconds longest_sleep() const;

    void finish_stopping(Seconds now);

    Parts parts_;
    Context& context_ = parts_.context;
    os::Notifier notifier_;
    Commands commands_;
    control::Server server_;
    os::Timer planner_;
    std::vector<os::SignalWatch> signals_;
    std::optional<Upgrade> upgrade_;
    int cores_;
    bool in_tick_ = false;
    bool stopped_ = false;
    Seconds tick_due_ = os::now(); ///< At the latest.
    Seconds rest_until_ = long_ago;
    Seconds symlinks_read_ = long_ago;
    std::optional<Seconds> empty_since_;
};

} // namespace drover::master
