#pragma once

#include <algorithm>

#include "bridge/runtime_directory.hpp"
#include "config/load.hpp"
#include "config/secrets.hpp"
#include "os/clock.hpp"
#include "os/loop.hpp"
#include "os/machine.hpp"
#include "policy/state.hpp"
#include "telemetry/log/log.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::master {

using telemetry::Level;

/// What is fixed for a master's life.
struct Settings {
    std::string file; ///< Empty: one default pool, for the app in `directory`.
    std::string directory;
    std::string socket;
    std::string state_directory;                        ///< Empty: pauses are not kept.
    std::pair<std::string, std::string> places_in_file; ///< Those two as the file gave them.
    std::string binary;
    std::vector<std::string> arguments;
    Seconds started = 0;
    bool quiet = false; ///< Log only warnings, and to standard error.
    config::Trust trust = config::Trust::anyone;

    [[nodiscard]] config::Loaded load() const {
        return file.empty() ? config::load_default(directory) : config::load_file(file, trust);
    }

    /// Named after the socket, because several masters may share the directory.
    [[nodiscard]] std::string state_file(const std::string& kind, const std::string& extension) const {
        auto name = socket;
        std::ranges::replace(name, '/', '-');
        return state_directory + "/" + kind + name + extension;
    }
};

/// What every part of the master works with.
struct Context {
    Settings settings;
    RuntimeDirectory runtime;
    os::Loop loop;
    telemetry::Log log;
    os::Machine machine;
    policy::Host host;
    config::VariableUsers secrets;
    telemetry::Figures figures;
    std::map<pid_t, std::function<void(int wait_status)>> on_exit; ///< For errands.
    std::function<void(Seconds)> plan_within;

    Context(Settings given, os::Fd inherited_lock)
        : settings(std::move(given)), runtime(settings.socket, std::move(inherited_lock)),
          log(settings.quiet ? STDERR_FILENO : STDOUT_FILENO, settings.quiet) {}

    /// For news that someone waits on.
    void plan_now() const { plan_within(0); }
    /// For news that comes with every job, so that quick jobs share one plan.
    void plan_soon() const { plan_within(0.04); }

    /// For a process that has to see the app as this worker does.
    [[nodiscard]] config::Launch launch_of(policy::Post post, const std::string& release,
                                           const Account& user) const {
        const auto& candidate = post.app->candidate;
        auto launch =
            (candidate && candidate->id == post.worker->generation ? *candidate : post.app->current).launch;
        // The app has moved to another user since this worker began, and its variables are that user's.
        if (launch.user.uid != user.uid) {
            launch.env.clear();
            launch.withheld.merge(config::withheld_from(user, secrets));
        }
        launch.directory = release;
        launch.user = user;
        return launch;
    }

    /// Counts the worker's job, which has just ended.
    void count_job(policy::Post post, telemetry::Outcome outcome, Seconds ended, std::string tags,
                   std::string error) {
        const policy::Job& job = post.worker->job;
        figures.count({post.app->config.name, post.pool->config.name, job.queue, job.name, job.id,
                       job.attempt, post.worker->pid, outcome, ended, std::max(0.0, ended - job.started),
                       job.wait, job.wait >= 0 && job.due == 0, std::move(tags), std::move(error)});
    }

    void write_events() {
        for (auto& event : std::exchange(host.events, {})) {
            event.at = os::unix_time();
            if (event.topic != telemetry::Topic::none || event.level >= Level::warning)
                figures.note(event);
            if (event.topic == telemetry::Topic::deploy)
                log.reopen(); // a path may lead through the release
            log.write(std::move(event));
        }
    }
    void note(telemetry::Event event) {
        host.events.push_back(std::move(event));
        write_events();
    }
    void note(Level level, std::string text, telemetry::Topic topic = {}) {
        note({level, "", "", 0, std::move(text), topic});
    }
    void note(Level level, policy::Post post, std::string text, telemetry::Topic topic = {}) {
        host.note(level, *post.app, post.pool, post.worker ? post.worker->pid : 0, std::move(text), topic);
        write_events();
    }
};

} // namespace drover::master
