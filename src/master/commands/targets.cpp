#include "master/commands/targets.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "config/values.hpp"

namespace drover::master {

bool is_admin(uid_t uid) {
    return uid == 0 || uid == geteuid();
}

std::string Target::name() const {
    return pool ? app->config.name + "/" + pool->config.name : app->config.name;
}

std::vector<std::string> Target::pools() const {
    std::vector<std::string> names;
    for (auto& [name, each] : app->pools) {
        if (!each.removed && (!pool || pool == &each))
            names.push_back(Target{app, &each}.name());
    }
    return names;
}

std::vector<policy::App*> apps_of(policy::Host& host, uid_t uid) {
    std::vector<policy::App*> apps;
    for (auto& [name, app] : host.apps) {
        if (is_admin(uid) || app.current.launch.user.uid == uid)
            apps.push_back(&app);
    }
    return apps;
}

Target find_target(policy::Host& host, uid_t uid, const std::string& name) {
    auto apps = apps_of(host, uid);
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
        throw Refusal(control::failed,
                      is_admin(uid) ? "the file defines no app" : "permission denied: no app runs as you");
    if (name.empty())
        throw Refusal(control::bad_usage, "there are several apps, so name one: " + join(known, ", "));
    if (!is_admin(uid) && name.find('/') == std::string::npos)
        throw Refusal(control::failed,
                      fmt::format("permission denied: `{}` is not an app of yours; you have {}",
                                  printable(name), join(known, ", ")));
    throw Refusal(control::bad_usage, fmt::format("no app or pool is named `{}`; there is {}",
                                                  printable(name), join(known, ", ")));
}

std::string find_program(policy::Host& host, const policy::Programs& programs, uid_t uid,
                         const std::string& name) {
    const auto apps = apps_of(host, uid);
    for (const auto& full : {name, apps.size() == 1 ? apps[0]->config.name + "/" + name : ""}) {
        const auto found = programs.find(full);
        if (found == programs.end() || found->second.removed || host.apps.contains(name))
            continue;
        if (is_admin(uid) ||
            std::ranges::any_of(apps, [&](auto* app) { return app->config.name == found->second.app; }))
            return full;
    }
    return "";
}

std::int64_t number_in(const control::Request& request, const std::string& option, std::int64_t otherwise) {
    const auto text = request.option(option);
    const auto number = text.empty() ? otherwise : config::parse_integer(text);
    if (!number || *number < 0)
        throw Refusal(control::bad_usage, fmt::format("`{}` is a whole number, from 0", option));
    return *number;
}

} // namespace drover::master
