#pragma once

// When the processes of `programs` start and stop.

#include "policy/ref.hpp"

namespace drover::policy {

/// One of a program's `count` places, and the process that is in it.
struct Instance {
    bool running = false; ///< Until all of its processes have ended.
    int pid = 0;
    Seconds since = long_ago; ///< When it last started or ended.
    bool outdated = false;    ///< To be replaced.
    std::optional<Seconds> stop_sent;
    bool finished = false; ///< It ended, and `restart` says to leave it so.
    int starts = 0;
    int failures = 0; ///< In a row.
    Seconds retry_at = long_ago;
    std::string last_exit;
    bool only_tasks = false; ///< All that is left of a scheduler is its running tasks.
};

struct Program {
    config::Program config;
    std::string app;
    bool wanted = false;
    bool removed = false;
    int generation = 0;                        ///< Of its app, when it last followed a deploy.
    std::map<int, Instance> instances;         ///< Those below 0 are an earlier master's, or only tasks.
    std::optional<config::Invocation> pending; ///< Waits for the deploy that a reload has begun.
};

/// By APP/NAME, or by NAME at the top level.
using Programs = std::map<std::string, Program>;

struct ProgramOrder {
    enum class Kind { start, stop, kill };
    Kind kind;
    std::string program;
    int instance = 0;
};

/// A process that has lasted this long has started.
constexpr Seconds program_start_time = 1;

/// Touches only what differs, and returns what it did.
std::vector<std::string> configure_programs(Programs& programs, const Host& host,
                                            const config::Config& config);

/// Starts what does not run. With `anew`, also replaces what does.
void start_program(Program& program, bool anew);

void stop_program(Program& program);

/// After an upgrade from 0.1.0, which withheld no variable, and gave a scheduler the usual `stop_timeout`.
void adopt_rules_of_file(Programs& programs, const Host& host, const config::Config& file);

/// An app without pools has no worker to prove a release or to see `queue:restart`. So each start of one of
/// its programs takes the release that is live, unless its scheduler proves releases.
void follow_live_release(Ref<App> app, const std::string& release);

/// Enters a process that an earlier master left running, to be stopped. Returns the number of its instance.
int adopt_surviving_program(Programs& programs, const Origin& origin, Seconds now);

void instance_started(Program& program, int number, int pid);

/// A scheduler's own processes have ended, and its tasks go on. Returns the number of the instance for those.
int keep_tasks(Program& program, int number);
void tasks_ended(Ref<Host> host, Program& program, int number, bool were_killed);

/// Orders no more than `starts` starts.
std::vector<ProgramOrder> plan_programs(Programs& programs, const Host& host, Seconds now, Seconds unix_time,
                                        int starts);

/// `exit_code` is below 0 for a signal.
void instance_ended(Ref<Host> host, Program& program, int number, int exit_code, const std::string& how,
                    Seconds now);

/// Whether a process that should be gone, or replaced, still runs.
bool has_outgoing(const Program& program);
/// Whether tasks of a scheduler that has been stopped or replaced still run. They do not count as outgoing.
bool has_only_tasks(const Program& program);

enum class InstanceState { starting, running, stopping, failing, exited, stopped };
const char* name_of(InstanceState state);
InstanceState state_of(const Program& program, const Instance& instance, Seconds now);

/// Whether something is due in a moment: a start, a stop's deadline, or the end of `program_start_time`.
bool is_changing(const Programs& programs, Seconds now);

/// What has become of a request to start or stop a program. Nothing while that is still open.
std::optional<Result> program_result(const Host& host, const Programs& programs, const std::string& name,
                                     bool to_run, Seconds now);

} // namespace drover::policy
