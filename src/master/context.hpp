#pragma once

#include "master/runtime_directory.hpp"
#include "os/loop.hpp"
#include "os/machine.hpp"
#include "policy/state.hpp"
#include "telemetry/log.hpp"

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
};

/// What every part of the master works with.
struct Context {
    Settings settings;
    RuntimeDirectory runtime;
    os::Loop loop;
    telemetry::Log log;
    os::Machine machine;
    policy::Host host;
    std::function<void(Seconds)> plan_within;

    Context(Settings given, os::Fd inherited_lock)
        : settings(std::move(given)), runtime(settings.socket, std::move(inherited_lock)),
          log(settings.quiet ? STDERR_FILENO : STDOUT_FILENO, settings.quiet) {}

    /// For news that someone waits on.
    void plan_now() const { plan_within(0); }
    /// For news that comes with every job, so that quick jobs share one plan.
    void plan_soon() const { plan_within(0.04); }

    void write_events() {
        for (const auto& event : std::exchange(host.events, {}))
            log.write(event);
    }
    void note(telemetry::Event event) {
        host.events.push_back(std::move(event));
        write_events();
    }
    void note(Level level, std::string text) { note({level, "", "", 0, std::move(text)}); }
    void note(Level level, policy::Post post, std::string text) {
        host.note(level, *post.app, post.pool, post.worker ? post.worker->pid : 0, std::move(text));
        write_events();
    }
};

} // namespace drover::master
