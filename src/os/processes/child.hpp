#pragma once

#include <memory>
#include <optional>

#include "os/processes/output_reader.hpp"
#include "os/processes/reaper.hpp"
#include "os/processes/spawn.hpp"

namespace drover::os {

/// How a child has ended.
struct Exit {
    int wait_status = 0;
    bool timed_out = false;
    std::string why_killed; ///< Set if its time limit or Child::kill() ended it.
    std::string output;     ///< The start of what it printed, unless that went elsewhere.

    [[nodiscard]] bool is_success() const { return wait_status == 0; }
    /// Exactly one of these two has a value.
    [[nodiscard]] std::optional<int> code() const;
    [[nodiscard]] std::optional<int> signal() const;
    /// "exited with status 1", "killed by SIGKILL".
    [[nodiscard]] std::string describe() const { return describe_exit(wait_status); }
    /// Empty after a success. Else how or why it ended, and what it printed.
    [[nodiscard]] std::string failure() const;
};

/// Owns one child process: its start, its output, its time limit and its end.
class Child {
public:
    /// What becomes of a process that still runs when its Child is destroyed.
    enum class OnDestroy {
        kill_group, ///< With all that it has started.
        kill,
        leave_running, ///< A job must outlive a master that fails.
    };

    struct Options {
        /// It may destroy the Child.
        std::function<void(const Exit&)> on_exit;
        /// Takes what it prints, in place of Exit::output. Neither applies if the command names an output.
        std::function<void(std::string_view)> on_output;
        Seconds time_limit = 0; ///< 0: none.
        OnDestroy on_destroy = OnDestroy::kill_group;
        bool kill_group_on_exit = false;
    };

    /// Starts the command. Throws std::system_error.
    Child(Reaper& reaper, Command command, Options options);
    /// Takes on a process that is already our child: one from before an upgrade, or an orphan.
    Child(Reaper& reaper, pid_t pid, Options options);
    ~Child();
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    [[nodiscard]] pid_t pid() const { return pid_; }
    /// These two do nothing once it has been reaped, since its pid may then be another's.
    void send_signal(int signal) const;
    /// Kills it with all that it has started.
    void kill(const std::string& why);
    /// Takes in what it has printed so far.
    void drain_output();

private:
    friend Reaper;

    void kill_group() const;
    void before_reaping() const;
    void reaped(int wait_status);
    void printed(std::string_view bytes);

    Reaper& reaper_;
    Options options_;
    pid_t pid_ = 0;
    bool is_reaped_ = false;
    Exit exit_;
    std::unique_ptr<OutputReader> output_;
    std::optional<Timer> deadline_;
};

} // namespace drover::os
