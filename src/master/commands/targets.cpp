#include "master/commands/targets.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "config/values.hpp"
#include "os/processes/waiting.hpp"
#include "os/users.hpp"

namespace drover::master {
namespace {

using control::CommandError;

CommandError no_such_target(const Call& call, const std::vector<std::string>& known) {
    const auto& name = call.request.target;
    if (known.empty())
        return {control::failed, is_admin(call.uid) ? "the configuration file defines no app"
                                                    : "permission denied: no app runs as you"};
    if (name.empty())
        return {control::bad_usage, "there are several apps, so name one: " + join(known, ", ")};
    if (name.find('\\') != std::string::npos)
        return {control::bad_usage,
                fmt::format("`{}` is no app or pool; a class goes after --class", printable(name))};
    if (!is_admin(call.uid) && name.find('/') == std::string::npos)
        return {control::failed, fmt::format("permission denied: `{}` is not an app of yours; you have {}",
                                             printable(name), join(known, ", "))};
    return {control::bad_usage,
            fmt::format("no app or pool is named `{}`; known names: {}", printable(name), join(known, ", "))};
}

} // namespace

std::vector<PoolId> Target::pools() const {
    std::vector<PoolId> ids;
    for (const auto& [name, each] : app->pools) {
        if (!each.removed && (!pool || pool == &each))
            ids.push_back({app->config.name, name});
    }
    return ids;
}

bool is_admin(uid_t uid) {
    return uid == 0 || uid == geteuid();
}

bool may_connect(const policy::Host& host, uid_t uid) {
    // The workers of a deploy that changes `user` have to attach too.
    return is_admin(uid) || std::ranges::any_of(host.apps, [&](const auto& entry) {
               const policy::App& app = entry.second;
               return app.current.launch.user.uid == uid ||
                      (app.candidate && app.candidate->launch.user.uid == uid);
           });
}

std::string caller_name(const Call& call) {
    if (!call.is_on_socket())
        return "the dashboard's user";
    const auto name_of = [&](uid_t uid) { return os::account_of(uid, call.caller.peer.gid).name; };
    const auto login = os::login_user_of(call.caller.peer.pid).value_or(call.uid);
    return login == call.uid ? name_of(call.uid)
                             : fmt::format("{} (as {})", name_of(login), name_of(call.uid));
}

std::vector<policy::Ref<policy::App>> apps_visible_to(policy::Ref<policy::Host> host, uid_t uid) {
    auto apps = policy::apps_of(host);
    if (!is_admin(uid))
        std::erase_if(apps, [&](auto app) { return app->current.launch.user.uid != uid; });
    return apps;
}

Target find_target(policy::Ref<policy::Host> host, const Call& call) {
    const auto& name = call.request.target;
    auto apps = apps_visible_to(host, call.uid);
    std::erase_if(apps, [](auto app) { return app->removed; });
    const bool has_one_app = apps.size() == 1;
    if (name.empty() && has_one_app)
        return {apps[0]};
    std::vector<std::string> known;
    for (const auto app : apps) {
        if (name == app->config.name)
            return {app};
        known.push_back(app->config.name);
        if (!has_one_app && !name.starts_with(app->config.name + "/"))
            continue;
        for (const auto& [pool_name, pool] : app->pools) {
            if (pool.removed)
                continue;
            const Target target{app, &pool};
            if (name == target.name() || (has_one_app && name == pool_name))
                return target;
            known.push_back(target.name());
        }
    }
    throw no_such_target(call, known);
}

policy::Ref<policy::App> find_whole_app(policy::Ref<policy::Host> host, const Call& call, const char* what) {
    const Target target = find_target(host, call);
    if (target.pool)
        throw CommandError(control::bad_usage, fmt::format("{} belong to a whole app; name only {}", what,
                                                           target.app->config.name));
    return target.app;
}

std::vector<policy::Ref<policy::App>> find_apps(policy::Ref<policy::Host> host, const Call& call) {
    if (call.request.target.empty())
        return apps_visible_to(host, call.uid);
    return {find_target(host, call).app};
}

std::string program_named_by(policy::Ref<policy::Host> host, const policy::Programs& programs,
                             const Call& call) {
    const auto& name = call.request.target;
    if (host->apps.contains(name))
        return "";
    const auto apps = apps_visible_to(host, call.uid);
    std::vector candidates{name};
    if (apps.size() == 1)
        candidates.push_back(apps[0]->config.name + "/" + name);
    for (const auto& full_name : candidates) {
        const auto found = programs.find(full_name);
        if (found == programs.end() || found->second.removed)
            continue;
        const auto owns_it = [&](auto app) { return app->config.name == found->second.app; };
        if (is_admin(call.uid) || std::ranges::any_of(apps, owns_it))
            return full_name;
    }
    return "";
}

std::int64_t number_in(const control::Request& request, const std::string& option, std::int64_t otherwise) {
    const auto text = request.option(option);
    const auto number = text.empty() ? otherwise : config::parse_integer(text);
    if (!number || *number < 0)
        throw CommandError(control::bad_usage, fmt::format("`{}` is a whole number, from 0", option));
    return *number;
}

void require_known_options(const control::Request& request, const std::set<std::string>& known) {
    for (const auto& [name, value] : request.options) {
        if (!known.contains(name) && name != "request_id" && name != "target")
            throw CommandError(control::bad_usage, fmt::format("there is no option `{}`", printable(name)));
    }
}

void refuse_mistyped_options(const control::Request& request, const std::vector<std::string>& options) {
    for (const auto& entry : request.options) {
        const auto is_part = [&](const std::string& option) {
            return lower(entry.first).find(option) != std::string::npos;
        };
        const auto part = std::ranges::find_if(options, is_part);
        const auto meant = part == options.end() ? config::closest(entry.first, options) : *part;
        if (meant && *meant != entry.first)
            throw CommandError(control::bad_usage, fmt::format("there is no option `{}`; did you mean `{}`?",
                                                               printable(entry.first), *meant));
    }
}

Seconds duration_in(const control::Request& request, const std::string& option) {
    if (!request.options.contains(option))
        return 0;
    const auto duration = config::parse_duration(request.option(option));
    if (!duration || *duration < 1)
        throw CommandError(control::bad_usage,
                           fmt::format("`--{}` is a time from 1s to 365d, such as 90s or 10m", option));
    return *duration;
}

} // namespace drover::master
