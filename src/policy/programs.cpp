#include "policy/programs.hpp"

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "policy/workers/reports.hpp"

namespace drover::policy {
namespace {

/// A process that ends sooner than this is started again with back-off.
constexpr Seconds steady_run = 10;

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
    if (std::exchange(program.removed, false) || is_new) {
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
    return before.count != config.count ? fmt::format("count {} -> {}", before.count, config.count)
           : before != config           ? "settings changed"
                                        : "";
}

void follow_changes(Program& program, const Host& host) {
    if (program.pending && !awaits_deploy(program, host)) {
        program.config.invocation = *program.pending;
        program.pending.reset();
        if (program.wanted)
            start_program(program, true);
    }
    const auto app = host.apps.find(program.app);
    const int before = std::exchange(program.generation, app == host.apps.end() ? 0 : app->second.current.id);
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

/// An earlier master's process of it, or itself under the name that it had before a reload.
bool has_predecessor(const Program& program, const Programs& programs) {
    return program.instances.begin()->first < 0 || std::ranges::any_of(programs, [&](const auto& entry) {
               const auto& command = entry.second.config.invocation.command;
               return entry.second.removed && is_running(entry.second) &&
                      (command.empty() || command == program.config.invocation.command);
           });
}

} // namespace

std::vector<std::string> configure_programs(Programs& programs, const Host& host,
                                            const config::Config& config) {
    std::vector<std::string> lines;
    std::set<std::string> named;
    const auto take = [&](const std::string& app, const config::Program& each) {
        const auto name = *named.insert(app.empty() ? each.name : app + "/" + each.name).first;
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
        if (!named.contains(name) && !std::exchange(program.removed, true))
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

std::vector<ProgramOrder> plan_programs(Programs& programs, const Host& host, Seconds now, int starts) {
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
            if (!instance.running) {
                // The order holds back only a first start, so that no crash waits for another program.
                const bool in_turn = config.order <= lowest_not_up || instance.starts > 0;
                if (host.stopping || !has_place(program, number) || instance.finished || !in_turn ||
                    now < instance.retry_at || (instance.starts == 0 && has_predecessor(program, programs)) ||
                    starts-- <= 0)
                    continue;
                instance.running = true;
                instance.since = now;
                ++instance.starts;
                orders.push_back({Kind::start, name, number});
            } else if (instance.stop_sent) {
                const Seconds patience = host.stopping_now ? 1 : config.stop_timeout;
                if (patience > 0 && now - *instance.stop_sent >= patience)
                    orders.push_back({Kind::kill, name, number});
            } else if (instance.outdated || !has_place(program, number) || host.stopping_now ||
                       (host.stopping && config.order >= highest_running)) {
                instance.stop_sent = now;
                orders.push_back({Kind::stop, name, number});
            }
        }
    }
    return orders;
}

void instance_ended(Host& host, Program& program, int number, int exit_code, const std::string& how,
                    Seconds now) {
    Instance& instance = program.instances.at(number);
    const Seconds lasted = now - std::exchange(instance.since, now);
    const bool on_request = std::exchange(instance.stop_sent, std::nullopt).has_value();
    const bool replaced = std::exchange(instance.outdated, false);
    instance.running = false;
    instance.last_exit = how;
    telemetry::Event event{telemetry::Level::info, program.app, program.config.name,
                           std::exchange(instance.pid, 0), on_request ? "stopped: " + how : how};
    if (!on_request && !replaced) {
        const auto& config = program.config;
        const bool failed = std::ranges::count(config.exit_codes, exit_code) == 0;
        instance.finished = config.restart == config::Restart::never ||
                            (config.restart == config::Restart::on_failure && !failed);
        // One that keeps leaving at once has not started, whatever its status.
        if (failed || (!instance.finished && lasted < program_start_time)) {
            instance.failures = lasted < steady_run ? instance.failures + 1 : 1;
            instance.retry_at = now + backoff(instance.failures);
            event.level = telemetry::Level::error;
            if (!instance.finished)
                event.text += "; next start in " + format_duration(instance.retry_at - now);
        } else {
            instance.failures = 0;
        }
    }
    host.events.push_back(std::move(event));
}

bool has_outgoing(const Program& program) {
    return std::ranges::any_of(program.instances, [&](const auto& entry) {
        return entry.second.running &&
               (entry.second.outdated || entry.second.stop_sent || !has_place(program, entry.first));
    });
}

const char* state_of(const Program& program, const Instance& instance, Seconds now) {
    if (instance.running)
        return instance.stop_sent                          ? "stopping"
               : now - instance.since < program_start_time ? "starting"
                                                           : "running";
    return !program.wanted         ? "stopped"
           : instance.finished     ? "exited"
           : instance.failures > 0 ? "failing"
                                   : "starting";
}

} // namespace drover::policy
