#pragma once

// Other processes, as /proc shows them.

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/units.hpp"

namespace drover::os {

/// A pid with its start time, which tells the process from a later one that has the same pid.
struct Process {
    pid_t pid = 0;
    long long started = 0;
    pid_t parent = 0;
    pid_t session = 0;
    bool zombie = false;
};

std::optional<Process> find_process(pid_t pid);

/// The children of all its threads, and theirs in turn.
std::vector<Process> descendants_of(pid_t pid);
std::vector<Process> children_of(pid_t pid);
std::vector<Process> all_processes();
/// The live members of the session that `leader` made. None once its pid has been used again.
std::vector<Process> session_of(const Process& leader);

/// The user that it runs as; nothing once it has gone.
std::optional<uid_t> user_of(pid_t pid);

/// Exact to a hundredth of a second.
Seconds age_of(const Process& process);
bool is_running(const Process& process);

/// Does nothing if the process has gone, even if another one has its pid now.
void send_signal(const Process& process, int signal);

/// The value that a variable had when the process was executed.
std::string initial_variable(pid_t pid, const std::string& name);

/// Sets the nice value of the process's session (its autogroup). The scheduler divides a core between
/// sessions first, whatever their processes' own priority. False if the call must be repeated later: the
/// kernel allows a user without privileges only ten such changes a second.
bool set_session_nice(pid_t pid, int nice);

/// The CPU time that the process has used, without its children's; 0 once it has gone.
Seconds cpu_time_of(pid_t pid);

/// Resident memory that is neither a file's nor shared. Cheap, but counts what a fork has not yet copied.
Bytes anonymous_memory(pid_t pid);
/// The same, with each page divided among the processes that have it. Walks the page tables.
Bytes own_share_of_memory(pid_t pid);

/// Differs after a reboot and in another pid namespace, where pids and start times mean something else.
std::string pid_epoch();

} // namespace drover::os
