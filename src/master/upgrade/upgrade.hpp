#pragma once

#include "master/commands/dispatcher.hpp"
#include "master/upgrade/handover.hpp"
#include "os/processes/signals.hpp"

namespace drover::master {

/// One `drover upgrade`: has the new binary read a handover on trial, waits for a calm moment, and executes
/// it.
class Upgrade {
public:
    Upgrade(Parts& parts, Commands& commands, control::Server& server, const control::Caller& caller,
            std::string binary);

    /// Call after each plan. If all goes well, some call does not return. False once it has failed.
    bool advance(Seconds now);
    void reaped(pid_t pid, int wait_status);
    /// While true no worker should be started, so that the calm moment comes.
    [[nodiscard]] bool holds_starts() const;

private:
    [[nodiscard]] Handover pack() const;
    [[nodiscard]] bool is_deploying() const;
    [[nodiscard]] std::string obstacle(Seconds now) const;
    void require_safe_binary() const;
    void start_trial();
    void execute();

    Parts& parts_;
    Commands& commands_;
    control::Server& server_;
    control::Caller caller_;
    std::string binary_;
    Seconds began_;
    pid_t trial_ = 0;
    std::optional<int> trial_status_;
    std::string trial_text_;
    std::unique_ptr<Output> trial_output_;
    Seconds hold_until_ = long_ago;
    std::optional<os::BlockedSignals> blocked_;
    Seconds blocked_at_ = 0;
};

/// Executes `binary`, or the program open at `binary_fd`, on the handover in `state`. Returns only by
/// throwing.
void execute_master(const std::string& binary, int binary_fd, const Handover& handover, int state);

} // namespace drover::master
