// The requests behind `drover failed` and `drover batches`.

#include "jobs/failed_jobs.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "jobs/filter.hpp"
#include "master/commands/commands.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

using Access = jobs::FailedJobs::Access;

struct StoreCommand {
    const char* name;
    Access access;
    bool takes_ids; ///< Or, in their place, all that match.
};

constexpr std::array<StoreCommand, 11> store_commands{{
    {"failed-list", Access::read, false},
    {"failed-show", Access::read, true},
    {"failed-retry", Access::write, true},
    {"failed-forget", Access::write, true},
    {"failed-flush", Access::write, false},
    {"failed-prune", Access::write, false},
    {"batches-list", Access::read, false},
    {"batches-show", Access::read, true},
    {"batches-retry", Access::write, true},
    {"batches-forget", Access::write, true},
    {"batches-prune", Access::write, false},
}};

/// An option that is ignored could widen a deletion.
void require_known_options(const control::Request& request) {
    static const std::set<std::string> known{"request_id", "target", "ids",  "all",
                                             "before",     "limit",  "hours"};
    for (const auto& entry : request.options) {
        const bool is_filter = std::ranges::count(jobs::filter_names, std::string_view(entry.first)) > 0;
        if (!is_filter && !known.contains(entry.first))
            throw control::CommandError(control::bad_usage,
                                        fmt::format("there is no option `{}`", printable(entry.first)));
    }
}

void ask_store(const StoreCommand& command, const Call& call, HostRef host, telemetry::EventLog& events,
               jobs::FailedJobs& failed_jobs) {
    const Target target = find_target(host, call);
    const auto& app = target.app->config.name;
    if (target.pool)
        throw control::CommandError(control::bad_usage,
                                    "failed jobs and batches belong to a whole app; name only " + app);
    require_known_options(call.request);
    const bool has_ids = !call.request.option("ids").empty();
    const bool takes_all = call.request.option("all") == "true";
    if (command.takes_ids && has_ids == takes_all)
        throw control::CommandError(control::bad_usage, "give either ids or all");
    failed_jobs.ask(app, jobs::with_unix_times(call.request, os::unix_time()), command.access, call.answer);
    if (command.access == Access::write)
        events.add(Level::info, {app},
                   fmt::format("asked for {}{}", command.name,
                               command.takes_ids && takes_all ? " of all that match" : ""),
                   Topic::command);
}

} // namespace

void add_failed_job_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                             jobs::FailedJobs& failed_jobs) {
    for (const StoreCommand& command : store_commands)
        dispatcher.pass_on(command.name, [command, host, &events, &failed_jobs](const Call& call) {
            ask_store(command, call, host, events, failed_jobs);
        });
}

} // namespace drover::master
