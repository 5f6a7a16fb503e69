// The commands that change nothing, and are answered at once.

#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "master/commands/dispatcher.hpp"
#include "master/snapshot.hpp"
#include "os/files.hpp"
#include "telemetry/metrics.hpp"
#include "telemetry/statistics/views.hpp"

namespace drover::master {

std::optional<std::string> Commands::show(uid_t uid, const control::Request& request) const {
    const auto apps = [&] {
        return request.target.empty() ? apps_of(context_.host, uid)
                                      : std::vector{find_target(context_.host, uid, request.target).app};
    };
    if (request.command == "status")
        return status_json(parts_, apps(), is_admin(uid) && request.target.empty());
    if (request.command == "releases")
        return releases(apps());
    if (request.command == "logs")
        return logs(uid, request);
    if (request.command == "figures" || request.command == "recent" || request.command == "timeline")
        return figures(uid, request);
    if (request.command == "health")
        return context_.host.stopping ? throw Refusal(control::failed, "stopping") : "ok";
    if (request.command == "metrics" && is_admin(uid))
        return metrics_text(parts_);
    if (request.command == "dashboard" && is_admin(uid))
        return parts_.dashboard.link();
    return std::nullopt;
}

std::string Commands::figures(uid_t uid, const control::Request& request) const {
    const auto target = request.target.empty() ? Target{} : find_target(context_.host, uid, request.target);
    telemetry::Selection selection{{},
                                   is_admin(uid),
                                   target.pool ? target.pool->config.name : "",
                                   request.option("queue"),
                                   request.option("class"),
                                   request.option("search")};
    for (const policy::App* app : target.app ? std::vector{target.app} : apps_of(context_.host, uid))
        selection.apps.insert(app->config.name);
    const telemetry::Moment moment{os::now(), os::unix_time(), os::now() - context_.settings.started};
    const auto name = request.option("window");
    const auto* window = std::ranges::find_if(
        telemetry::windows, [&](const auto& each) { return name.empty() || name == each.name; });
    if (window == telemetry::windows.end())
        throw Refusal(control::bad_usage, "a window is 5m, 1h or 24h");
    const auto& figures = context_.figures;
    const Json view =
        request.command == "timeline" ? timeline_view(figures, selection, moment)
        : request.command == "recent"
            ? recent_view(figures, selection, static_cast<std::size_t>(number_in(request, "limit", 100)),
                          moment)
            : figures_view(figures, selection, static_cast<std::size_t>(window - telemetry::windows.begin()),
                           moment);
    return view.dump(-1, ' ', true, Json::error_handler_t::replace);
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
        for (const auto& [place, running] : parts_.programs.running()) {
            if (parts_.programs.state.at(running.program).app == app->config.name)
                in_use.insert(running.release);
        }
        for (const auto& [name, pool] : app->pools) {
            for (const auto& entry : pool.workers)
                in_use.insert(parts_.crew.workers().at(entry.first).release);
        }
    }
    return join({in_use.begin(), in_use.end()}, "\n");
}

std::string Commands::logs(uid_t uid, const control::Request& request) const {
    auto subject = find_program(context_.host, parts_.programs.state, uid, request.target);
    if (subject.empty() && !request.target.empty())
        subject = find_target(context_.host, uid, request.target).name();
    std::set<std::string> own;
    for (const policy::App* app : apps_of(context_.host, uid))
        own.insert(app->config.name);
    const auto after = number_in(request, "after", 0);
    auto wanted = number_in(request, "lines", INT64_MAX);

    const auto& kept = context_.log.kept();
    const telemetry::LogStyle style{.json = request.option("format") == "json"};
    std::vector<std::string> lines;
    for (auto entry = kept.rbegin(); entry != kept.rend() && entry->stamp > after && wanted > 0; ++entry) {
        const auto& event = entry->event;
        if ((is_admin(uid) || own.contains(event.app)) &&
            (subject.empty() || subject == event.app || subject == event.subject())) {
            lines.push_back(format_event(event, style));
            --wanted;
        }
    }
    std::ranges::reverse(lines);
    return to_line({{"lines", join(lines, "")},
                    {"last", kept.empty() ? after : kept.back().stamp},
                    {"missed", after > 0 && context_.log.last_forgotten() > after}});
}

} // namespace drover::master
