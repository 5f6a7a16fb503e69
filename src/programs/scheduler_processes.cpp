#include "programs/scheduler_processes.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>
#include <sys/stat.h>

#include "config/program.hpp"
#include "os/files.hpp"
#include "os/users.hpp"

namespace drover::programs {
namespace {

/// 0 for anything but a pipe.
ino_t pipe_number(int fd) {
    struct stat info {};
    return fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode) ? info.st_ino : 0;
}

/// With the rights of the process's user, since that user decides what the descriptor leads to.
os::Fd open_pipe_of(pid_t pid, int number) {
    struct stat owner {};
    if (stat(fmt::format("/proc/{}", pid).c_str(), &owner) != 0)
        return {};
    const os::FileRightsOf rights({"", owner.st_uid, owner.st_gid});
    const auto path = fmt::format("/proc/{}/fd/{}", pid, number);
    std::array<char, 64> target{};
    if (readlink(path.c_str(), target.data(), target.size() - 1) < 0 ||
        !std::string_view(target.data()).starts_with("pipe:"))
        return {};
    return os::Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
}

} // namespace

SchedulerProcesses scheduler_processes(const os::Process& leader) {
    auto members = os::session_of(leader);
    // A parent then comes before its children.
    std::ranges::stable_sort(members, {}, &os::Process::started);
    SchedulerProcesses found;
    std::set<pid_t> task_pids;
    for (const auto& process : members) {
        const auto command = os::read_if_there(fmt::format("/proc/{}/cmdline", process.pid));
        const auto has = [&](const char* word) { return command.find(word) != std::string::npos; };
        const bool is_below_task = task_pids.contains(process.parent);
        if (!is_below_task && (process.pid == leader.pid || has(config::scheduler_command))) {
            found.own.push_back(process);
        } else if (is_below_task || has("schedule:run") || has("schedule:finish")) {
            found.tasks.push_back(process);
            task_pids.insert(process.pid);
            if (!is_below_task && has("schedule:run"))
                found.runs.push_back(process);
        }
    }
    return found;
}

std::vector<os::Fd> open_outputs_of(const std::vector<os::Process>& runs, const std::vector<int>& open) {
    constexpr std::size_t most_pipes = 200;
    std::set<ino_t> known{0};
    for (const int fd : open)
        known.insert(pipe_number(fd));
    std::vector<os::Fd> pipes;
    for (const auto& run : runs) {
        for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
            auto pipe = open_pipe_of(run.pid, number);
            if (known.size() <= most_pipes && known.insert(pipe_number(pipe.get())).second)
                pipes.push_back(std::move(pipe));
        }
    }
    return pipes;
}

} // namespace drover::programs
