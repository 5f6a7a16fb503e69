#include "master/commands/dispatcher.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load.hpp"
#include "config/secrets.hpp"
#include "master/snapshot.hpp"
#include "os/files.hpp"
#include "policy/configure.hpp"
#include "policy/deploy/rollout.hpp"

namespace drover::master {
namespace {

using control::Reply;

std::string lines_of(std::vector<std::string> lines) {
    std::erase(lines, "");
    return join(lines, "\n");
}

std::map<std::string, config::Pool> pool_settings(const policy::Host& host) {
    std::map<std::string, config::Pool> settings;
    policy::each_pool(host, [&](const policy::App& app, const policy::Pool& pool) {
        settings[app.config.name + "/" + pool.config.name] = pool.removed ? config::Pool{} : pool.config;
    });
    return settings;
}

} // namespace

void Commands::ask(Asker asker, const control::Request& request) {
    try {
        if (auto text = show(asker.uid, request))
            return asker.answer({control::done, std::move(*text)});
        if (Clerks::reads(request.command) || Clerks::writes(request.command)) {
            const auto target = find_target(context_.host, asker.uid, request.target);
            if (target.pool)
                throw Refusal(control::bad_usage,
                              "failed jobs and batches belong to a whole app; name only " +
                                  target.app->config.name);
            parts_.clerks.ask(target.app->config.name, request, asker.answer);
            return context_.plan_now();
        }
        if (request.command.starts_with("fleet-"))
            return ask_fleet(asker, request);
        auto check = dispatch(asker.uid, request);
        waiters_.emplace_back(std::move(asker), std::move(check));
        context_.plan_now();
    } catch (const Refusal& refusal) {
        asker.answer({refusal.status, refusal.what()});
    }
}

void Commands::ask_fleet(const Asker& asker, const control::Request& request) {
    const auto verb = request.command.substr(request.command.find('-') + 1);
    if (verb != "status" && verb != "restart" &&
        (!is_admin(asker.uid) || (verb != "pause" && verb != "resume")))
        throw Refusal(control::failed, "permission denied: an app's user may only deploy it, and look at it");
    if (verb != "status" && context_.host.stopping)
        throw Refusal(control::failed, "the master is stopping");
    parts_.fleets.ask(verb, find_target(context_.host, asker.uid, request.target), asker.answer);
    context_.plan_now();
}

void Commands::answer_waiters() {
    waiters_.remove_if(
        [](const auto& waiter) { return waiter.first.still_there && !waiter.first.still_there(); });
    if (std::ranges::none_of(waiters_, [](const auto& waiter) { return waiter.second().has_value(); }))
        return;
    // A worker that seems to be in its last job may already have reported the end of it.
    parts_.crew.drain_channels();
    waiters_.remove_if([](const auto& waiter) {
        const auto outcome = waiter.second();
        if (outcome)
            waiter.first.answer(*outcome);
        return outcome.has_value();
    });
}

void Commands::answer_all() {
    for (const auto& [asker, check] : std::exchange(waiters_, {}))
        asker.answer(check().value_or(Reply{control::done, "stopped"}));
}

Commands::Check Commands::dispatch(uid_t uid, const control::Request& request) {
    const auto& command = request.command;
    if (command != "restart" && !is_admin(uid))
        throw Refusal(control::failed, "permission denied: an app's user may only deploy it, and look at it");
    if (command == "stop")
        return stop(request.now);
    if (context_.host.stopping)
        throw Refusal(control::failed, "the master is stopping");
    if (command == "start" || command == "stop-program" ||
        (command == "restart" &&
         !find_program(context_.host, parts_.programs.state, uid, request.target).empty()))
        return steer_program(uid, request);
    if (command == "restart")
        return restart(uid, request);
    if (command == "reload")
        return reload();
    if (command == "scale")
        return scale(find_target(context_.host, uid, request.target), request.min_workers,
                     request.max_workers);
    if (command == "pause" || command == "resume")
        return pause(find_target(context_.host, uid, request.target), command == "pause");
    throw Refusal(control::bad_usage, fmt::format("the running master, version {}, {}", DROVER_VERSION,
                                                  control::unknown_command));
}

bool Commands::may_connect(uid_t uid) const {
    // The workers of a deploy that changes `user` have to attach too.
    return is_admin(uid) || std::ranges::any_of(context_.host.apps, [&](const auto& entry) {
               const policy::App& app = entry.second;
               return app.current.launch.user.uid == uid ||
                      (app.candidate && app.candidate->launch.user.uid == uid);
           });
}

Commands::Check Commands::restart(uid_t uid, const control::Request& request) {
    auto apps = apps_of(context_.host, uid);
    std::erase_if(apps, [](const policy::App* app) { return app->removed; });
    if (!request.all && request.target.empty() && apps.size() > 1)
        throw Refusal(control::bad_usage, "there are several apps, so name one or pass --all");
    if (!request.all) {
        const auto target = find_target(context_.host, uid, request.target);
        if (target.pool)
            throw Refusal(control::bad_usage,
                          "a deploy takes a whole app; name only " + target.app->config.name);
        apps = {target.app};
    }
    std::map<std::string, int> deploys;
    for (policy::App* app : apps)
        deploys[app->config.name] =
            policy::request_deploy(*app, os::resolve(app->config.launch.directory), "restart");
    return [this, deploys, drained = request.wait_drained] {
        const bool programs_follow =
            drained && std::ranges::any_of(parts_.programs.state, [&](const auto& entry) {
                return deploys.contains(entry.second.app) && policy::has_outgoing(entry.second);
            });
        return programs_follow ? std::nullopt : deploy_outcome(context_.host, deploys, drained);
    };
}

policy::Changes Commands::configure(config::Config config) {
    config::withhold_secrets(config, context_.secrets);
    auto changes = policy::configure(context_.host, config, os::resolve);
    std::ranges::copy(policy::configure_programs(parts_.programs.state, context_.host, config),
                      std::back_inserter(changes.lines));
    const auto log = telemetry::Log::Settings::of(config);
    if (log != context_.log.settings())
        changes.lines.emplace_back("log: changed");
    context_.log.configure(log);
    if (std::exchange(parts_.monitor.settings, config.alerts) != config.alerts)
        changes.lines.emplace_back("alerts: changed");
    if (config.http != parts_.dashboard.settings())
        changes.lines.emplace_back("http: changed");
    parts_.dashboard.configure(config.http);
    parts_.pauses.apply(context_.host);
    parts_.brokers.rewatch();
    return changes;
}

Commands::Check Commands::reload() {
    const Settings& settings = context_.settings;
    notifier_.reloading();
    auto loaded = settings.load();
    config::require_runnable(loaded, settings.file);
    notifier_.ready();
    auto lines = loaded.problems.lines();
    if (loaded.problems.has_errors()) {
        lines.emplace_back("nothing was changed");
        context_.note(Level::error, "reload refused:\n" + lines_of(lines));
        throw Refusal(control::bad_usage, lines_of(lines));
    }
    const auto before = pool_settings(context_.host);
    const auto changes = configure(loaded.config);
    std::ranges::copy(changes.lines, std::back_inserter(lines));
    if (std::pair(loaded.config.socket, loaded.config.state_directory) != settings.places_in_file)
        lines.emplace_back("socket and state_directory take effect when the master next starts");
    else if (changes.lines.empty())
        lines.emplace_back("nothing has changed");
    context_.note(Level::info, "reloaded: " + lines_of(lines), telemetry::Topic::command);

    std::vector<std::string> changed;
    const auto after = pool_settings(context_.host);
    policy::each_pool(context_.host, [&](policy::App& app, policy::Pool& pool) {
        const auto name = Target{&app, &pool}.name();
        // An earlier reload may have left a change that no worker can boot with.
        const bool unfinished = std::ranges::any_of(
            pool.workers, [&](const auto& entry) { return entry.second.revision != pool.revision; });
        if (unfinished || !before.contains(name) || before.at(name) != after.at(name))
            changed.push_back(name);
    });
    return [this, deploys = changes.deploys, changed, done = lines_of(lines)]() -> Outcome {
        const auto deployed = deploy_outcome(context_.host, deploys, false);
        const auto settled = change_outcome(context_.host, changed);
        // One that may take for ever to stop is not waited for.
        const bool programs_follow = std::ranges::any_of(parts_.programs.state, [](const auto& entry) {
            return entry.second.config.stop_timeout > 0 && policy::has_outgoing(entry.second);
        });
        if (!deployed || !settled || programs_follow)
            return std::nullopt;
        const auto& web = parts_.dashboard.problem();
        return Reply{std::max({deployed->status, settled->status, web.empty() ? 0 : 1}),
                     lines_of({done, deployed->text, settled->text, web})};
    };
}

Commands::Check Commands::stop(bool now) {
    auto& host = context_.host;
    const bool is_news = !host.stopping || (now && !host.stopping_now);
    host.stopping = true;
    host.stopping_now = host.stopping_now || now;
    notifier_.stopping();
    if (is_news)
        context_.note(Level::info, now ? "stopping now: running jobs are killed" : status_line(host));
    return [] { return Outcome(); };
}

Commands::Check Commands::scale(const Target& target, int min_workers, int max_workers) {
    const auto pools = target.pools();
    if (pools.size() != 1)
        throw Refusal(control::bad_usage, "name one pool: " + join(pools, ", "));
    if (min_workers < 0 || min_workers > max_workers || max_workers > config::worker_limit)
        throw Refusal(control::bad_usage,
                      fmt::format("a size is N or MIN..MAX, from 0 to {}", config::worker_limit));
    policy::Pool& pool = target.app->pools.at(pools[0].substr(pools[0].find('/') + 1));
    policy::scale(pool, min_workers, max_workers);
    const auto done =
        min_workers == max_workers
            ? fmt::format("scaled to {}, until the next reload", count_of(max_workers, "worker"))
            : fmt::format("scaled to {}..{} workers, until the next reload", min_workers, max_workers);
    context_.note(Level::info, {target.app, &pool}, done, telemetry::Topic::command);
    return [this, pools, done] {
        auto outcome = change_outcome(context_.host, pools);
        if (outcome && outcome->status == control::done)
            outcome->text = pools[0] + ": " + done;
        return outcome;
    };
}

Commands::Check Commands::pause(const Target& target, bool paused) {
    parts_.pauses.set(*target.app, target.pool, paused);
    parts_.pauses.apply(context_.host);
    context_.note(Level::info, {target.app, target.pool}, paused ? "paused" : "resumed",
                  telemetry::Topic::command);
    Reply reply{control::done,
                target.name() +
                    (paused ? ": paused; running jobs finish, and no new one starts" : ": resumed")};
    if (!paused && std::ranges::any_of(target.app->pools, [&](const auto& entry) {
            return entry.second.fleet.paused && (!target.pool || target.pool == &entry.second);
        }))
        reply = {control::failed,
                 reply.text + " on this host, but the fleet's pause stays until `drover resume --fleet`"};
    try {
        parts_.pauses.save();
    } catch (const std::system_error& error) {
        reply = {control::failed,
                 fmt::format("{}, but only until the master stops: cannot {}", reply.text, error.what())};
    }
    return [this, pools = target.pools(), reply] {
        return is_paused(context_.host, pools) ? Outcome(reply) : std::nullopt;
    };
}

} // namespace drover::master
