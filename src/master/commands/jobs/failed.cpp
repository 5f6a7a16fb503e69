// The requests behind `drover failed` and `drover batches`.

#include <fmt/core.h>

#include "jobs/filter.hpp"
#include "jobs/store_requests.hpp"
#include "master/commands/commands.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

using Access = jobs::StoreRequests::Access;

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

void ask_store(const StoreCommand& command, const Call& call, HostRef host, telemetry::EventLog& events,
               jobs::StoreRequests& store_requests) {
    const auto app = find_whole_app(host, call, "failed jobs and batches")->config.name;
    std::set<std::string> known{"ids", "all", "before", "limit", "hours", "count"};
    if (call.request.command == "batches-retry")
        known.insert("at_most");
    known.insert(jobs::filter_names.begin(), jobs::filter_names.end());
    require_known_options(call.request, known);
    const bool has_ids = !call.request.option("ids").empty();
    const bool takes_all = call.request.option("all") == "true";
    if (command.takes_ids && has_ids == takes_all)
        throw control::CommandError(control::bad_usage, "give either ids or all");
    // A retry goes on if its caller leaves.
    store_requests.ask(
        {.app = app,
         .command = command.name,
         .options = jobs::checked_options(call.request, os::unix_time()),
         .access = command.access,
         .on_answer = [answer = call.answer](const jobs::StoreAnswer& given) { answer(given.reply()); },
         .is_wanted = command.access == Access::read ? call.is_waiting : [] { return true; }});
    if (command.access == Access::write)
        events.add(Level::info, {app},
                   fmt::format("asked for {}{}", command.name,
                               command.takes_ids && takes_all ? " of all that match" : ""),
                   Topic::command);
}

} // namespace

void add_failed_job_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                             jobs::StoreRequests& store_requests) {
    for (const StoreCommand& command : store_commands)
        dispatcher.pass_on(command.name, [command, host, &events, &store_requests](const Call& call) {
            ask_store(command, call, host, events, store_requests);
        });
}

} // namespace drover::master
