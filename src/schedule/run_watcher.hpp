#pragma once

// What a run's report file and /proc tell of it.

#include "policy/schedule/reports.hpp"
#include "schedule/run_process.hpp"

namespace drover::schedule {

/// Passes on the run's new reports, its end, and the deaths of its tasks. Returns whether there was any news.
bool watch(RunProcess& run, const policy::RunRef& ref);

/// All that still runs of it: its own process, its tasks' and what those have left behind.
std::vector<os::Process> processes_of(const RunInfo& run);

} // namespace drover::schedule
