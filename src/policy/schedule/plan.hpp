#pragma once

// When an app's scheduler starts a run, interrupts one, and frees a mutex.

#include "policy/schedule/state.hpp"

namespace drover::policy {

/// An app that has this many runs under way gets no further one.
constexpr std::size_t run_limit = 200;

struct SchedulePlan {
    std::vector<Run> starts;
    std::optional<Minute> claim;        ///< To be asked of the fleet.
    std::vector<std::string> interrupt; ///< The tokens of runs that are to end their sub-minute tasks.
    std::vector<std::string> kill;
};

/// `app` is null once it has left the file.
SchedulePlan plan_schedule(Schedule& schedule, const Host& host, const App* app, Clocks clocks);

/// Until the next minute is to be started or claimed.
Seconds time_to_next_minute(const Schedule& schedule, const App& app, Clocks clocks);

/// A run that an operator has asked for.
Run run_on_request(RunKind kind, const std::string& task, const App& app, Clocks clocks);
/// Whether the tasks and their next times are those of the present release and minute.
bool has_current_listing(const Schedule& schedule, const App& app, Clocks clocks);

/// Its process is there, and is about to be told what to do.
void run_attached(Schedule& schedule, Run& run, int pid);
/// It has started no task, so its minutes are tried again.
void run_failed_to_boot(Schedule& schedule, const Run& run, const std::string& how, Seconds now);
void set_problem(Schedule& schedule, const std::string& problem, Seconds now);

/// `previous` is the last minute that any host of the fleet has run.
void claim_granted(Schedule& schedule, Minute minute, Minute previous);
void claim_refused(Schedule& schedule, Minute minute, const std::string& other_host);
void claim_failed(Schedule& schedule, const std::string& why, Seconds now);
/// Takes over what the host that has run the last minute knows of the tasks.
void adopt_fleet_tasks(Schedule& schedule, std::vector<Task> tasks);

/// Null if none is due.
const StaleMutex* next_mutex_to_free(Schedule& schedule, Clocks clocks);
/// With `was_asked`, the cache has answered, whether or not the mutex was still the dead task's.
void mutex_tried(Schedule& schedule, const std::string& owner, bool was_asked, Seconds now);

/// Whether a stop has to wait for it. Once one mutex cannot be freed, all are left to the next master.
bool is_busy(const Schedule& schedule);

/// "emails:send failed after 2s: exited with status 1"
std::string describe(const std::string& task, const TaskResult& result);

} // namespace drover::policy
