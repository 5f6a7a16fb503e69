#include "os/processes/reaper.hpp"

#include <csignal>

#include <sys/wait.h>

#include "os/processes/child.hpp"

namespace drover::os {
namespace {

/// A child that has ended, or 0. It is not reaped yet, so its pid cannot pass to another process.
pid_t find_ended_child() {
    siginfo_t info{};
    waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid;
}

} // namespace

Reaper::Reaper(Loop& loop, Callback on_reaped)
    : loop_(loop), on_reaped_(std::move(on_reaped)), watch_(loop, SIGCHLD, [this] { reap(); }) {}

void Reaper::reap() {
    while (const pid_t pid = find_ended_child()) {
        const auto owner = children_.extract(pid);
        if (owner)
            owner.mapped()->before_reaping();
        int wait_status = 0;
        waitpid(pid, &wait_status, 0);
        killed_.erase(pid);
        if (owner)
            owner.mapped()->reaped(wait_status);
        on_reaped_();
    }
}

} // namespace drover::os
