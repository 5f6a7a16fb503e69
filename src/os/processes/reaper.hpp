#pragma once

#include <map>
#include <set>

#include <sys/types.h>

#include "os/loop.hpp"

namespace drover::os {

class Child;

/// The one place where this process waits for its children, orphans included. It tells each Child of its end.
class Reaper {
public:
    /// `on_reaped` is called after each process that has been reaped, whoever owned it.
    Reaper(Loop& loop, Callback on_reaped);
    Reaper(const Reaper&) = delete;
    Reaper& operator=(const Reaper&) = delete;
    ~Reaper() = default;

    /// Runs by itself on SIGCHLD. Call it for children that may have ended before the reaper was made.
    void reap();

    [[nodiscard]] bool is_owned(pid_t pid) const { return children_.contains(pid); }
    /// Whether a process that was killed as its Child went away is still to be reaped.
    [[nodiscard]] bool awaits_killed() const { return !killed_.empty(); }
    [[nodiscard]] Loop& loop() const { return loop_; }

private:
    friend Child;

    Loop& loop_;
    Callback on_reaped_;
    std::map<pid_t, Child*> children_;
    std::set<pid_t> killed_;
    SignalWatch watch_;
};

} // namespace drover::os
