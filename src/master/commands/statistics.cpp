// The commands that show what has happened in the last day.

#include <algorithm>

#include "master/commands/commands.hpp"
#include "os/clock.hpp"
#include "telemetry/statistics/sampler.hpp"
#include "telemetry/statistics/views.hpp"

namespace drover::master {
namespace {

struct Query {
    telemetry::Selection selection;
    std::size_t window = 0;
    telemetry::Moment moment;
};

std::size_t window_in(const control::Request& request) {
    const auto name = request.option("window");
    for (std::size_t i = 0; i < telemetry::windows.size(); ++i) {
        if (name.empty() || name == telemetry::windows.at(i).name)
            return i;
    }
    throw control::CommandError(control::bad_usage, "a window is 5m, 1h or 24h");
}

Query query_of(HostRef host, const Call& call) {
    const auto& request = call.request;
    telemetry::Selection selection{.whole_host = is_admin(call.uid),
                                   .queue = request.option("queue"),
                                   .job_class = request.option("class"),
                                   .with_series = request.option("series") != "no",
                                   .search = request.option("search")};
    for (const auto app : find_apps(host, call))
        selection.apps.insert(app->config.name);
    if (!request.target.empty())
        selection.pool = find_target(host, call).origin().pool;
    return {selection, window_in(request), {os::now(), os::unix_time(), os::now() - host->started}};
}

} // namespace

void add_statistics_commands(Dispatcher& dispatcher, HostRef host, const telemetry::Statistics& statistics,
                             telemetry::Sampler& sampler) {
    dispatcher.answer_at_once("figures", [host, &statistics, &sampler](const Call& call) {
        const Query query = query_of(host, call);
        sampler.review(query.moment.now, query.moment.unix_time);
        return to_ascii(statistics_view(statistics, query.selection, query.window, query.moment));
    });

    dispatcher.answer_at_once("recent", [host, &statistics](const Call& call) {
        const Query query = query_of(host, call);
        const auto limit = static_cast<std::size_t>(number_in(call.request, "limit", 100));
        return to_ascii(recent_view(statistics, query.selection, limit, query.moment));
    });

    dispatcher.answer_at_once("timeline", [host, &statistics](const Call& call) {
        const Query query = query_of(host, call);
        return to_ascii(timeline_view(statistics, query.selection, query.moment));
    });
}

} // namespace drover::master
