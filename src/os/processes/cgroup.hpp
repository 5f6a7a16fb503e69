#pragma once

#include <string>
#include <vector>

#include "os/processes/process.hpp"

namespace drover::os {

/// Whether this cgroup has been handed to us to subdivide, as by systemd's Delegate=yes.
bool is_delegated(const std::string& cgroup);

/// Creates the cgroup and moves the process into it.
bool enter_cgroup(const std::string& cgroup, pid_t pid);

std::vector<Process> members_of(const std::string& cgroup);

} // namespace drover::os
