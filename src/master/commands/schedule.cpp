// `drover schedule` and `drover schedule run`.

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/commands.hpp"
#include "os/clock.hpp"
#include "schedule/scheduler.hpp"
#include "schedule/view.hpp"

namespace drover::master {
namespace {

using Listings = std::map<std::string, schedule::Answer>; ///< By app.

Json app_as_json(const policy::App& app, const policy::Schedule& schedule, const policy::Result& listing) {
    const auto problem = listing.succeeded ? schedule.problem : "its tasks cannot be listed: " + listing.text;
    return {{"name", app.config.name},
            {"enabled", app.config.schedule.enabled},
            {"hosts", app.config.schedule.on_one_host ? "one" : "all"},
            {"other_host", text_or_null(schedule.other_host)},
            {"maintenance", schedule.in_maintenance},
            {"problem", text_or_null(problem)}};
}

std::optional<control::Reply> schedules_as_json(const policy::Host& host, const policy::Schedules& schedules,
                                                const Listings& listings) {
    if (std::ranges::any_of(listings, [](const auto& entry) { return !entry.second->has_value(); }))
        return std::nullopt;
    const policy::Clocks clocks{os::now(), os::unix_time()};
    Json apps = Json::array();
    Json tasks = Json::array();
    for (const auto& [name, listing] : listings) {
        if (!host.apps.contains(name) || !schedules.contains(name))
            continue;
        const policy::Schedule& schedule = schedules.at(name);
        apps.push_back(app_as_json(host.apps.at(name), schedule, listing->value_or(policy::Result{})));
        for (const policy::Task& task : schedule.tasks)
            tasks.push_back(schedule::task_as_json(name, schedule, task, clocks));
    }
    return control::Reply{control::done, to_ascii({{"apps", apps}, {"tasks", tasks}})};
}

Dispatcher::Progress run_task(const Call& call, HostRef host, telemetry::EventLog& events,
                              schedule::Scheduler& scheduler) {
    require_known_options(call.request, {"task", "wait"});
    const auto app = find_whole_app(host, call, "scheduled tasks");
    const auto task = call.request.option("task");
    if (task.empty())
        throw control::CommandError(control::bad_usage, "name the task to run; `drover schedule` lists them");
    const auto answer = scheduler.run_task(app, task);
    events.add(Level::info, {app->config.name, policy::scheduler_name},
               fmt::format("{} asked to run {} now", caller_name(call), printable(task)), Topic::command);
    if (call.request.option("wait") == "no")
        return progress_of([task] { return policy::Result{true, printable(task) + " is being started"}; });
    return progress_of([answer] { return *answer; });
}

} // namespace

void add_schedule_commands(Dispatcher& dispatcher, HostRef host, telemetry::EventLog& events,
                           schedule::Scheduler& scheduler) {
    dispatcher.answer_when_done("schedule", [host, &scheduler](const Call& call) -> Dispatcher::Progress {
        Listings listings;
        for (const auto app : find_apps(host, call))
            listings[app->config.name] = scheduler.list_tasks(app);
        return [host, &scheduler, listings] { return schedules_as_json(*host, scheduler.state(), listings); };
    });

    dispatcher.answer_when_done("schedule-run", [host, &events, &scheduler](const Call& call) {
        return run_task(call, host, events, scheduler);
    });
}

} // namespace drover::master
