// `drover logs`. To follow the log, the client asks again and again for what has come after the last stamp.

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "policy/schedule/state.hpp"
#include "programs/supervisor.hpp"

namespace drover::master {
namespace {

struct LogFilter {
    std::optional<std::set<std::string>> apps; ///< Nothing for an admin, who sees all.
    std::string subject;                       ///< Empty for any.

    [[nodiscard]] bool accepts(const Origin& origin) const {
        if (apps && !apps->contains(origin.app))
            return false;
        return subject.empty() || subject == origin.app || subject == origin.subject();
    }
};

LogFilter filter_of(HostRef host, const policy::Programs& programs, const Call& call) {
    LogFilter filter{.subject = program_named_by(host, programs, call)};
    for (const auto app : apps_visible_to(host, call.uid)) {
        if (call.request.target == Origin{app->config.name, policy::scheduler_name}.subject())
            filter.subject = call.request.target;
    }
    if (filter.subject.empty() && !call.request.target.empty())
        filter.subject = find_target(host, call).name();
    if (is_admin(call.uid))
        return filter;
    std::set<std::string> own_apps;
    for (const auto app : apps_visible_to(host, call.uid))
        own_apps.insert(app->config.name);
    filter.apps = std::move(own_apps);
    return filter;
}

std::string latest_lines(const telemetry::Log& log, const LogFilter& filter,
                         const control::Request& request) {
    const auto after = number_in(request, "after", 0);
    const auto wanted = number_in(request, "lines", INT64_MAX);
    const telemetry::LogStyle style{.json = request.option("format") == "json"};
    const auto& kept = log.kept();
    std::vector<std::string> lines;
    for (auto entry = kept.rbegin();
         entry != kept.rend() && entry->stamp > after && std::ssize(lines) < wanted; ++entry) {
        if (filter.accepts(entry->event.origin))
            lines.push_back(telemetry::format_event(entry->event, style));
    }
    std::ranges::reverse(lines);
    return to_line({{"lines", join(lines, "")},
                    {"last", kept.empty() ? after : kept.back().stamp},
                    {"missed", after > 0 && log.last_evicted() > after}});
}

} // namespace

void add_logs_command(Dispatcher& dispatcher, HostRef host, const programs::Supervisor& programs,
                      const telemetry::Log& log) {
    dispatcher.answer_at_once("logs", [host, &programs, &log](const Call& call) {
        return latest_lines(log, filter_of(host, programs.state(), call), call.request);
    });
}

} // namespace drover::master
