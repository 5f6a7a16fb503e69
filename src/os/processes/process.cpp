#include "os/processes/process.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/users.hpp"

namespace drover::os {
namespace {

namespace fs = std::filesystem;

std::string read_proc(pid_t pid, std::string_view file, std::size_t limit = 1 << 16) {
    return read_if_there(fmt::format("/proc/{}/{}", pid, file), limit);
}

std::vector<pid_t> numbered_entries(const std::string& directory) {
    std::vector<pid_t> numbers;
    std::error_code gone;
    for (fs::directory_iterator entry(directory, gone); !gone && entry != fs::directory_iterator();
         entry.increment(gone)) {
        if (const auto number = std::strtol(entry->path().filename().c_str(), nullptr, 10); number > 0)
            numbers.push_back(static_cast<pid_t>(number));
    }
    return numbers;
}

} // namespace

std::optional<Process> find_process(pid_t pid) {
    const auto stat = read_proc(pid, "stat");
    // The name, in brackets, may itself hold spaces and brackets.
    const auto name_end = stat.rfind(") ");
    if (name_end == std::string::npos)
        return std::nullopt;
    // Positions among the fields that follow the name; see proc(5).
    constexpr std::size_t state_field = 0;
    constexpr std::size_t parent_field = 1;
    constexpr std::size_t session_field = 3;
    constexpr std::size_t start_time_field = 19;
    const auto fields = split(stat.substr(name_end + 2), ' ');
    if (fields.size() <= start_time_field)
        return std::nullopt;
    return Process{.pid = pid,
                   .started = std::stoll(fields[start_time_field]),
                   .parent = std::stoi(fields[parent_field]),
                   .session = std::stoi(fields[session_field]),
                   .zombie = fields[state_field] == "Z" || fields[state_field] == "X"};
}

std::vector<Process> children_of(pid_t pid) {
    std::vector<Process> children;
    for (const pid_t thread : numbered_entries(fmt::format("/proc/{}/task", pid))) {
        std::istringstream listed(read_proc(pid, fmt::format("task/{}/children", thread), 1 << 20));
        for (pid_t number = 0; listed >> number;) {
            if (const auto child = find_process(number); child && child->parent == pid)
                children.push_back(*child);
        }
    }
    return children;
}

std::vector<Process> descendants_of(pid_t pid) {
    auto found = children_of(pid);
    for (std::size_t i = 0; i < found.size(); ++i) {
        const auto more = children_of(found[i].pid);
        found.insert(found.end(), more.begin(), more.end());
    }
    return found;
}

std::vector<Process> all_processes() {
    std::vector<Process> found;
    for (const pid_t pid : numbered_entries("/proc")) {
        if (const auto process = find_process(pid))
            found.push_back(*process);
    }
    return found;
}

std::optional<uid_t> user_of(pid_t pid) {
    const auto uid = number_after(read_proc(pid, "status"), "\nUid:");
    return uid ? std::optional(static_cast<uid_t>(*uid)) : std::nullopt;
}

Seconds age_of(const Process& process) {
    timespec since_boot{};
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return static_cast<Seconds>(since_boot.tv_sec) + static_cast<Seconds>(since_boot.tv_nsec) / 1e9 -
           static_cast<Seconds>(process.started) / static_cast<Seconds>(sysconf(_SC_CLK_TCK));
}

bool is_running(const Process& process) {
    const auto found = find_process(process.pid);
    if (found)
        return found->started == process.started && !found->zombie;
    // /proc also cannot be read when we are out of descriptors, so ask the kernel whether the pid exists.
    return kill(process.pid, 0) == 0;
}

std::vector<Process> session_of(const Process& leader) {
    if (const auto holder = find_process(leader.pid); holder && holder->started != leader.started)
        return {};
    auto members = all_processes();
    std::erase_if(members, [&](const Process& each) { return each.session != leader.pid || each.zombie; });
    return members;
}

void send_signal(const Process& process, int signal) {
    // The descriptor pins whoever has the pid now, and the start time then says if that is our process.
    const Fd pinned(static_cast<int>(syscall(SYS_pidfd_open, process.pid, 0)));
    const auto found = find_process(process.pid);
    if (!found || found->started != process.started)
        return;
    if (pinned)
        syscall(SYS_pidfd_send_signal, pinned.get(), signal, nullptr, 0);
    else
        kill(process.pid, signal);
}

std::string initial_variable(pid_t pid, const std::string& name) {
    // In a container root lacks the right to trace, and may read this only as the process's own user.
    struct stat owner {};
    stat(fmt::format("/proc/{}", pid).c_str(), &owner);
    const FileRightsOf rights({"", owner.st_uid, owner.st_gid});
    for (const auto& entry : split(read_proc(pid, "environ", 1 << 20), '\0')) {
        if (entry.starts_with(name + "="))
            return entry.substr(name.size() + 1);
    }
    return "";
}

bool set_session_nice(pid_t pid, int nice) {
    const Fd file(open(fmt::format("/proc/{}/autogroup", pid).c_str(), O_WRONLY | O_CLOEXEC));
    if (!file)
        return true;
    const auto text = std::to_string(nice);
    const auto written = write(file.get(), text.data(), text.size());
    return written >= 0 || errno != EAGAIN;
}

Seconds cpu_time_of(pid_t pid) {
    clockid_t clock = 0;
    timespec used{};
    if (pid > 0 && clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

Bytes anonymous_memory(pid_t pid) {
    return number_after(read_proc(pid, "status"), "\nRssAnon:").value_or(0) * 1024;
}

Bytes own_share_of_memory(pid_t pid) {
    const auto share = number_after(read_proc(pid, "smaps_rollup"), "\nPss_Anon:");
    return share ? *share * 1024 : anonymous_memory(pid);
}

std::string pid_epoch() {
    std::error_code unreadable;
    return fmt::format("{} {}", trim(read_if_there("/proc/sys/kernel/random/boot_id")),
                       fs::read_symlink("/proc/self/ns/pid", unreadable).string());
}

} // namespace drover::os
