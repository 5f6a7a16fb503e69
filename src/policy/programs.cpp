#include "policy/programs.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/backoff.hpp"
#include "config/secrets.hpp"
#include "policy/edit.hpp"

namespace drover::policy {
namespace {

/// A process that ends sooner than this is started again with back-off.
constexpr Seconds steady_run = 10;
/// `schedule:work` starts a run only in a minute's first second. Between these two seconds the old one has
/// started this minute's, and the new one has time to boot before the next.
constexpr Seconds replace_scheduler_from = 2;
constexpr Seconds replace_scheduler_until = 50;
/// Laravel 13's would stay until its tasks have ended.
constexpr Seconds scheduler_stop_timeout = 2;

bool has_place(const Program& program, int number) {
    return program.wanted && !program.removed && number >= 0 && number < program.config.count;
}

bool is_up(const Program& program, Seconds now) {
    return std::ranges::all_of(program.instances, [&](const auto& entry) {
        const Instance& instance = entry.second;
        return !has_place(program, entry.first) || instance.finished || instance.failures > 0 ||
               (instance.running && !instance.outdated && now - instance.since >= program_start_time);
    });
}

/// Whether its app's user and variables, which a program inherits, are still to be proved by a deploy.
bool awaits_deploy(const Program& program, const Host& host) {
    const auto app = host.apps.find(program.app);
    if (app == host.apps.end())
        return false;
    auto launch = app->second.config.launch;
    launch.directory = app->second.current.launch.directory;
    return launch != app->second.current.launch;
}

std::string configure_program(Program& program, const Host& host, const config::Program& config,
                              bool is_new) {
    const auto before = std::exchange(program.config, config);
    program.pending.reset();
    if (program.removed || is_new) {
        program.removed = false;
        program.wanted = false;
        if (config.autostart)
            start_program(program, true);
        return "added";
    }
    if ((config.autostart && !before.autostart) || (program.wanted && config.restart != before.restart))
        start_program(program, false);
    if (before.invocation != config.invocation) {
        program.pending = std::exchange(program.config.invocation, before.invocation);
        return awaits_deploy(program, host) ? "changed, so it is replaced once the deploy has gone through"
                                            : "changed, so its processes are replaced";
    }
    if (before.count != config.count)
        return fmt::format("count {} -> {}", before.count, config.count);
    return before != config ? "settings changed" : "";
}

void follow_changes(Program& program, const Host& host) {
    if (program.pending && !awaits_deploy(program, host)) {
        program.config.invocation = *program.pending;
        program.pending.reset();
        if (program.wanted)
            start_program(program, true);
    }
    const auto app = host.apps.find(program.app);
    const int before = program.generation;
    program.generation = app == host.apps.end() ? 0 : app->second.current.id;
    if (before == 0 || before == program.generation || !program.config.restart_on_deploy)
        return;
    // One that has finished its work stays so.
    for (auto& [number, instance] : program.instances) {
        instance.outdated = instance.running;
        instance.retry_at = long_ago;
    }
}

bool is_running(const Program& program) {
    return std::ranges::any_of(program.instances, [](const auto& entry) { return entry.second.running; });
}

/// The first number below 0 that is free.
int spare_number(const Program& program) {
    return program.instances.empty() ? -1 : std::min(0, program.instances.begin()->first) - 1;
}

/// Whether an earlier master's process of it still runs, or the same command under the name that it had
/// before a reload.
bool has_predecessor(const Program& program, const Programs& programs) {
    const auto runs_below = [](const Program& each, int limit) {
        return std::ranges::any_of(each.instances, [limit](const auto& entry) {
            return entry.first < limit && entry.second.running && !entry.second.only_tasks;
        });
    };
    return runs_below(program, 0) || std::ranges::any_of(programs, [&](const auto& entry) {
               const auto& command = entry.second.config.invocation.command;
               return entry.second.removed && runs_below(entry.second, INT_MAX) &&
                      (command.empty() || command == program.config.invocation.command);
           });
}

bool may_be_replaced(const Program& program, Seconds unix_time) {
    const Seconds second = std::fmod(unix_time, 60);
    return !program.config.is_scheduler() ||
           (second >= replace_scheduler_from && second < replace_scheduler_until);
}

/// From the stop signal to KILL. 0: for ever.
Seconds patience_with(const Program& program, const Instance& instance, const Host& host) {
    if (host.stopping_now)
        return 1;
    return program.config.is_scheduler() && !instance.only_tasks ? scheduler_stop_timeout
                                                                 : program.config.stop_timeout;
}

/// Tasks get no signal, and their stop_timeout runs only during a stop.
void time_tasks(const Program& program, Instance& instance, const Host& host, Seconds now) {
    if (host.stopping || !program.wanted)
        instance.stop_sent = instance.stop_sent.value_or(now);
    else
        instance.stop_sent.reset();
}

} // namespace

std::vector<std::string> configure_programs(Programs& programs, const Host& host,
                                            const config::Config& config) {
    std::vector<std::string> lines;
    std::set<std::string> named;
    const auto take = [&](const std::string& app, const config::Program& each) {
        const auto name = Origin{app, each.name}.subject();
        named.insert(name);
        const auto [entry, is_new] = programs.try_emplace(name);
        entry->second.app = app;
        if (const auto change = configure_program(entry->second, host, each, is_new); !change.empty())
            lines.push_back(name + ": " + change);
    };
    for (const auto& each : config.programs)
        take("", each);
    for (const auto& app : config.apps) {
        for (const auto& each : app.programs)
            take(app.name, each);
    }
    for (auto& [name, program] : programs) {
        if (named.contains(name) || program.removed)
            continue;
        program.removed = true;
        lines.push_back(name + ": removed");
    }
    return lines;
}

void start_program(Program& program, bool anew) {
    program.wanted = true;
    for (auto& [number, instance] : program.instances) {
        instance.outdated = instance.running && (anew || instance.outdated);
        instance.finished = false;
        instance.failures = 0;
        instance.retry_at = long_ago;
    }
}

void stop_program(Program& program) {
    program.wanted = false;
}

void adopt_rules_of_file(Programs& programs, const Host& host, const config::Config& file) {
    Programs in_file;
    configure_programs(in_file, host, file);
    for (auto& [name, program] : programs) {
        if (program.config.is_scheduler() && in_file.contains(name))
            program.config.stop_timeout = in_file.at(name).config.stop_timeout;
        config::Invocation& invocation = program.config.invocation;
        invocation.withheld = config::withheld_from(invocation.user, host.secrets);
        if (program.pending)
            program.pending->withheld = config::withheld_from(program.pending->user, host.secrets);
    }
}

void follow_live_release(Ref<App> app, const std::string& release) {
    if (!app->current.is_rollback() && !app->is_proved_by_scheduler())
        edit(app).current.launch.directory = release;
}

int adopt_surviving_program(Programs& programs, const Origin& origin, Seconds now) {
    const auto [entry, is_new] = programs.try_emplace(origin.subject());
    Program& program = entry->second;
    if (is_new)
        program = {.config = {.name = origin.pool}, .app = origin.app, .removed = true};
    const int number = spare_number(program);
    program.instances[number] = {.running = true, .since = now};
    // The kernel sent it its stop signal when its master died, but did not send that to its children.
    if (!program.config.stop_group)
        program.instances[number].stop_sent = now;
    return number;
}

void instance_started(Program& program, int number, int pid) {
    program.instances[number].pid = pid;
}

int keep_tasks(Program& program, int number) {
    const Instance& scheduler = program.instances.at(number);
    const int own_number = spare_number(program);
    program.instances[own_number] = {.running = true,
                                     .pid = scheduler.pid,
                                     .since = scheduler.since,
                                     .stop_sent = scheduler.stop_sent,
                                     .only_tasks = true};
    return own_number;
}

void tasks_ended(Ref<Host> host, Program& program, int number, bool were_killed) {
    const Origin origin{program.app, program.config.name, program.instances.at(number).pid};
    program.instances.at(number).running = false;
    edit(host).events.push_back(
        were_killed
            ? Event{Level::warning, origin,
                    "its last tasks were killed; `artisan schedule:clear-cache` frees their overlap mutexes"}
            : Event{Level::info, origin, "its last tasks have ended"});
}

std::vector<ProgramOrder> plan_programs(Programs& programs, const Host& host, Seconds now, Seconds unix_time,
                                        int starts) {
    using Kind = ProgramOrder::Kind;
    int lowest_not_up = INT_MAX;
    int highest_running = INT_MIN;
    for (auto& [name, program] : programs) {
        follow_changes(program, host);
        const int count = program.removed ? 0 : program.config.count;
        std::erase_if(program.instances, [&](const auto& entry) {
            return (entry.first < 0 || entry.first >= count) && !entry.second.running;
        });
        for (int number = 0; number < count; ++number)
            program.instances[number];
        if (!is_up(program, now))
            lowest_not_up = std::min(lowest_not_up, program.config.order);
        if (is_running(program))
            highest_running = std::max(highest_running, program.config.order);
    }
    std::erase_if(programs,
                  [](const auto& entry) { return entry.second.removed && entry.second.instances.empty(); });
    // Workers stand at order 0, so that a program which jobs need can outlast them.
    each_pool(host, [&](const App&, const Pool& pool) {
        highest_running = pool.workers.empty() ? highest_running : std::max(highest_running, 0);
    });

    std::vector<ProgramOrder> orders;
    for (auto& [name, program] : programs) {
        const auto& config = program.config;
        for (auto& [number, instance] : program.instances) {
            if (instance.only_tasks)
                time_tasks(program, instance, host, now);
            if (!instance.running) {
                // The order holds back only a first start, so that no crash waits for another program.
                const bool in_turn = config.order <= lowest_not_up || instance.starts > 0;
                if (host.stopping || !has_place(program, number) || instance.finished || !in_turn ||
                    now < instance.retry_at || (instance.starts == 0 && has_predecessor(program, programs)) ||
                    starts <= 0)
                    continue;
                --starts;
                instance.running = true;
                instance.since = now;
                ++instance.starts;
                orders.push_back({Kind::start, name, number});
            } else if (instance.stop_sent) {
                const Seconds patience = patience_with(program, instance, host);
                if (patience > 0 && now - *instance.stop_sent >= patience)
                    orders.push_back({Kind::kill, name, number});
            } else if (instance.only_tasks) {
                continue;
            } else if ((instance.outdated && may_be_replaced(program, unix_time)) ||
                       !has_place(program, number) || host.stopping_now ||
                       (host.stopping && config.order >= highest_running)) {
                instance.stop_sent = now;
                orders.push_back({Kind::stop, name, number});
            }
        }
    }
    return orders;
}

void instance_ended(Ref<Host> host, Program& program, int number, int exit_code, const std::string& how,
                    Seconds now) {
    Instance& instance = program.instances.at(number);
    const Seconds lasted = now - instance.since;
    const bool on_request = instance.stop_sent.has_value();
    const bool replaced = instance.outdated;
    instance.since = now;
    instance.stop_sent.reset();
    instance.outdated = false;
    instance.running = false;
    instance.last_exit = how;
    Event event{
        Level::info, {program.app, program.config.name, instance.pid}, on_request ? "stopped: " + how : how};
    instance.pid = 0;
    if (!on_request && !replaced) {
        const auto& config = program.config;
        const bool failed = std::ranges::count(config.exit_codes, exit_code) == 0;
        instance.finished = config.restart == config::Restart::never ||
                            (config.restart == config::Restart::on_failure && !failed);
        // One that keeps leaving at once has not started, whatever its status.
        if (failed || (!instance.finished && lasted < program_start_time)) {
            instance.failures = lasted < steady_run ? instance.failures + 1 : 1;
            instance.retry_at = now + backoff(instance.failures);
            event.level = Level::error;
            if (!instance.finished)
                event.text += "; next start in " + format_duration(instance.retry_at - now);
        } else {
            instance.failures = 0;
        }
    }
    edit(host).events.push_back(std::move(event));
}

bool has_outgoing(const Program& program) {
    return std::ranges::any_of(program.instances, [&](const auto& entry) {
        return entry.second.running && !entry.second.only_tasks &&
               (entry.second.outdated || entry.second.stop_sent || !has_place(program, entry.first));
    });
}

bool has_only_tasks(const Program& program) {
    return std::ranges::any_of(
        program.instances, [](const auto& entry) { return entry.second.running && entry.second.only_tasks; });
}

InstanceState state_of(const Program& program, const Instance& instance, Seconds now) {
    if (instance.running && (instance.stop_sent || instance.only_tasks))
        return InstanceState::stopping;
    if (instance.running)
        return now - instance.since < program_start_time ? InstanceState::starting : InstanceState::running;
    if (!program.wanted)
        return InstanceState::stopped;
    if (instance.finished)
        return InstanceState::exited;
    return instance.failures > 0 ? InstanceState::failing : InstanceState::starting;
}

const char* name_of(InstanceState state) {
    switch (state) {
    case InstanceState::starting:
        return "starting";
    case InstanceState::running:
        return "running";
    case InstanceState::stopping:
        return "stopping";
    case InstanceState::failing:
        return "failing";
    case InstanceState::exited:
        return "exited";
    case InstanceState::stopped:
        return "stopped";
    }
    return "";
}

bool is_changing(const Programs& programs, Seconds now) {
    for (const auto& [name, program] : programs) {
        for (const auto& [number, instance] : program.instances) {
            if (instance.stop_sent || instance.outdated || instance.retry_at > now ||
                now - instance.since < program_start_time)
                return true;
        }
    }
    return false;
}

std::optional<Result> program_result(const Host& host, const Programs& programs, const std::string& name,
                                     bool to_run, Seconds now) {
    if (!programs.contains(name) || (to_run && host.stopping))
        return Result{false, name + ": it was removed, or the master is stopping"};
    const Program& program = programs.at(name);
    if (program.wanted != to_run || program.removed)
        return Result{false, name + ": another command has changed it meanwhile"};
    if (has_outgoing(program) || (!to_run && has_only_tasks(program)))
        return std::nullopt;
    if (!to_run)
        return Result{true, name + ": stopped"};
    std::string text = "its count is 0";
    for (const auto& [number, instance] : program.instances) {
        const InstanceState state = state_of(program, instance, now);
        if (instance.failures > 0 && state != InstanceState::running)
            return Result{false, fmt::format("{}: {}; see `drover logs {}`", name, instance.last_exit, name)};
        if (state == InstanceState::starting)
            return std::nullopt;
        text = name_of(state);
    }
    return Result{true, name + ": " + text};
}

} // namespace drover::policy
