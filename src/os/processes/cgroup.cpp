#include "os/processes/cgroup.hpp"

#include <sstream>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "os/fd.hpp"
#include "os/files.hpp"

namespace drover::os {

bool is_delegated(const std::string& cgroup) {
    // Root can write anywhere, so for root only systemd's mark (from version 251) shows the intent.
    if (geteuid() != 0)
        return access((cgroup + "/cgroup.procs").c_str(), W_OK) == 0 && access(cgroup.c_str(), W_OK) == 0;
    return getxattr(cgroup.c_str(), "user.delegate", nullptr, 0) > 0 ||
           getxattr(cgroup.c_str(), "trusted.delegate", nullptr, 0) > 0;
}

bool enter_cgroup(const std::string& cgroup, pid_t pid) {
    mkdir(cgroup.c_str(), 0755);
    const Fd members(open((cgroup + "/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
    const auto number = std::to_string(pid);
    return members && write(members.get(), number.data(), number.size()) > 0;
}

std::vector<Process> members_of(const std::string& cgroup) {
    std::vector<Process> members;
    std::istringstream listed(read_if_there(cgroup + "/cgroup.procs", 1 << 20));
    for (pid_t pid = 0; listed >> pid;) {
        const auto process = find_process(pid);
        if (!process)
            continue;
        // The pid may have been reused since the listing, so membership is checked again now that the start
        // time is known.
        const auto its_cgroups = read_if_there("/proc/" + std::to_string(pid) + "/cgroup");
        const auto name = cgroup.substr(cgroup.rfind('/'));
        if (its_cgroups.find(name) != std::string::npos)
            members.push_back(*process);
    }
    return members;
}

} // namespace drover::os
