#pragma once

// A program that is `artisan schedule:work` has two kinds of process: its own, and those of its tasks.

#include "base/account.hpp"
#include "os/fd.hpp"
#include "os/processes/process.hpp"

namespace drover::programs {

struct SchedulerProcesses {
    std::vector<os::Process> own;   ///< `schedule:work`, and any shell around it.
    std::vector<os::Process> runs;  ///< `schedule:run`, likewise.
    std::vector<os::Process> tasks; ///< The runs, the shells of background tasks, and all below those.
};

/// What a finished task has left running is in none of the lists.
SchedulerProcesses scheduler_processes(const os::Process& leader);

/// Opens the pipes through which these runs print. Their only reader is `schedule:work`, and without a reader
/// the next `echo` would end a task. A pipe that is among `open` already is left out.
std::vector<os::Fd> open_outputs_of(const std::vector<os::Process>& runs, const std::vector<int>& open);

} // namespace drover::programs
