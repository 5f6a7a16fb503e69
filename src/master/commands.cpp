#include "master/commands.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load.hpp"
#include "master/status.hpp"
#include "os/files.hpp"
#include "policy/configure.hpp"
#include "policy/rollout.hpp"

namespace drover::master {
namespace {

using control::Reply;

/// Ends a command that cannot be carried out.
struct Refusal : std::runtime_error {
    int status;
    Refusal(int its_status, const std::string& why) : std::runtime_error(why), status(its_status) {}
};

auto at_once(std::string text) {
    return [reply = Reply{control::done, std::move(text)}] { return Outcome(reply); };
}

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

std::string Commands::Target::name() const {
    return pool ? app->config.name + "/" + pool->config.name : app->config.name;
}

std::vector<std::string> Commands::Target::pools() const {
    std::vector<std::string> names;
    for (auto& [name, each] : app->pools) {
        if (!each.removed && (!pool || pool == &each))
            names.push_back(Target{app, &each}.name());
    }
    return names;
}

void Commands::ask(Asker asker, const control::Request& request) {
    try {
        auto check = dispatch(asker.uid, request);
        if (request.command == "status" || request.command == "releases")
            return asker.answer(check().value_or(Reply{}));
        waiters_.emplace_back(std::move(asker), std::move(check));
        context_.plan_now();
    } catch (const Refusal& refusal) {
        asker.answer({refusal.status, refusal.what()});
    }
}

void Commands::answer_waiters() {
    waiters_.remove_if(
        [](const auto& waiter) { return waiter.first.still_there && !waiter.first.still_there(); });
    if (std::ranges::none_of(waiters_, [](const auto& waiter) { return waiter.second().has_value(); }))
        return;
    // A worker that seems to be in its last job may already have reported the end of it.
    crew_.drain_channels();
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
    if (command == "status" || command == "releases") {
        const auto apps =
            request.target.empty() ? apps_of(uid) : std::vector{find_target(uid, request.target).app};
        return at_once(command == "status" ? status_json(context_, crew_, brokers_, apps) : releases(apps));
    }
    if (command != "restart" && !is_admin(uid))
        throw Refusal(control::failed,
                      "permission denied: an app's user may use only restart, status and releases");
    if (command == "stop")
        return stop(request.now);
    if (context_.host.stopping)
        throw Refusal(control::failed, "the master is stopping");
    if (command == "restart")
        return restart(uid, request);
    if (command == "reload")
        return reload();
    if (command == "scale")
        return scale(find_target(uid, request.target), request.min_workers, request.max_workers);
    if (command == "pause" || command == "resume")
        return pause(find_target(uid, request.target), command == "pause");
    throw Refusal(control::bad_usage,
                  fmt::format("the running master, version {}, has no such command", DROVER_VERSION));
}

bool Commands::may_connect(uid_t uid) const {
    // The workers of a deploy that changes `user` have to attach too.
    return is_admin(uid) || std::ranges::any_of(context_.host.apps, [&](const auto& entry) {
               const policy::App& app = entry.second;
               return app.current.launch.user.uid == uid ||
                      (app.candidate && app.candidate->launch.user.uid == uid);
           });
}

std::vector<policy::App*> Commands::apps_of(uid_t uid) const {
    std::vector<policy::App*> apps;
    for (auto& [name, app] : context_.host.apps) {
        if (is_admin(uid) || app.current.launch.user.uid == uid)
            apps.push_back(&app);
    }
    return apps;
}

Commands::Target Commands::find_target(uid_t uid, const std::string& name) const {
    auto apps = apps_of(uid);
    std::erase_if(apps, [](const policy::App* app) { return app->removed; });
    if (name.empty() && apps.size() == 1)
        return {apps[0]};
    std::vector<std::string> known;
    for (policy::App* app : apps) {
        const bool names_a_pool_here = apps.size() == 1 || name.starts_with(app->config.name + "/");
        if (name == app->config.name)
            return {app};
        known.push_back(app->config.name);
        for (auto& [pool_name, pool] : app->pools) {
            if (!names_a_pool_here || pool.removed)
                continue;
            if (known.emplace_back(Target{app, &pool}.name()) == name ||
                (apps.size() == 1 && pool_name == name))
                return {app, &pool};
        }
    }
    if (known.empty())
        throw Refusal(control::failed, "permission denied: no app runs as you");
    if (name.empty())
        throw Refusal(control::bad_usage, "there are several apps, so name one: " + join(known, ", "));
    if (!is_admin(uid) && name.find('/') == std::string::npos)
        throw Refusal(control::failed,
                      fmt::format("permission denied: `{}` is not an app of yours; you have {}",
                                  printable(name), join(known, ", ")));
    throw Refusal(control::bad_usage, fmt::format("no app or pool is named `{}`; there is {}",
                                                  printable(name), join(known, ", ")));
}

Commands::Check Commands::restart(uid_t uid, const control::Request& request) {
    auto apps = apps_of(uid);
    std::erase_if(apps, [](const policy::App* app) { return app->removed; });
    if (!request.all && request.target.empty() && apps.size() > 1)
        throw Refusal(control::bad_usage, "there are several apps, so name one or pass --all");
    if (!request.all) {
        const auto target = find_target(uid, request.target);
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
        return deploy_outcome(context_.host, deploys, drained);
    };
}

Commands::Check Commands::reload() {
    const Settings& settings = context_.settings;
    notifier_.reloading();
    auto loaded =
        settings.file.empty() ? config::load_default(settings.directory) : config::load_file(settings.file);
    config::require_runnable(loaded, settings.file);
    notifier_.ready();
    auto lines = loaded.problems.lines();
    if (loaded.problems.has_errors()) {
        lines.emplace_back("nothing was changed");
        context_.note(Level::error, "reload refused:\n" + lines_of(lines));
        throw Refusal(control::bad_usage, lines_of(lines));
    }
    const auto before = pool_settings(context_.host);
    const auto changes = policy::configure(context_.host, loaded.config, os::resolve);
    pauses_.apply(context_.host);
    brokers_.rewatch();
    std::ranges::copy(changes.lines, std::back_inserter(lines));
    if (std::pair(loaded.config.socket, loaded.config.state_directory) != settings.places_in_file)
        lines.emplace_back("socket and state_directory take effect when the master next starts");
    else if (changes.lines.empty())
        lines.emplace_back("nothing has changed");
    context_.note(Level::info, "reloaded: " + lines_of(lines));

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
        if (!deployed || !settled)
            return std::nullopt;
        return Reply{std::max(deployed->status, settled->status),
                     lines_of({done, deployed->text, settled->text})};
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
    context_.note(Level::info, {target.app, &pool}, done);
    return [this, pools, done] {
        auto outcome = change_outcome(context_.host, pools);
        if (outcome && outcome->status == control::done)
            outcome->text = pools[0] + ": " + done;
        return outcome;
    };
}

Commands::Check Commands::pause(const Target& target, bool paused) {
    pauses_.set(*target.app, target.pool, paused);
    pauses_.apply(context_.host);
    context_.note(Level::info, {target.app, target.pool}, paused ? "paused" : "resumed");
    Reply reply{control::done,
                target.name() +
                    (paused ? ": paused; running jobs finish, and no new one starts" : ": resumed")};
    try {
        pauses_.save();
    } catch (const std::system_error& error) {
        reply = {control::failed,
                 fmt::format("{}, but only until the master stops: cannot {}", reply.text, error.what())};
    }
    return [this, pools = target.pools(), reply] {
        return is_paused(context_.host, pools) ? Outcome(reply) : std::nullopt;
    };
}

std::string Commands::releases(const std::vector<policy::App*>& apps) const {
    std::set<std::string> in_use;
    for (const policy::App* app : apps) {
        // Even if it was refused, the web server runs it.
        if (!app->removed)
            in_use.insert(os::resolve(app->config.launch.directory));
        for (const auto& generation : {std::optional(app->current), app->candidate, app->next}) {
            if (generation && !app->removed)
                in_use.insert(generation->launch.directory);
        }
        for (const auto& [name, pool] : app->pools) {
            for (const auto& entry : pool.workers)
                in_use.insert(crew_.workers().at(entry.first).release);
        }
    }
    return join({in_use.begin(), in_use.end()}, "\n");
}

} // namespace drover::master
