// The requests behind `drover jobs delete`, `move`, `run-now` and `restore`.

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "jobs/filter.hpp"
#include "jobs/saved_jobs.hpp"
#include "master/commands/commands.hpp"
#include "master/jobs/job_finder.hpp"
#include "master/settings.hpp"
#include "os/clock.hpp"
#include "os/users.hpp"
#include "telemetry/log/log_format.hpp"

namespace drover::master {
namespace {

enum class ChangeKind { remove, move, make_ready, restore };

struct ChangeCommand {
    ChangeKind kind;
    const char* name;
    const char* in_app; ///< The bridge's command.
    const char* verb;
    const char* past;
};

constexpr std::array<ChangeCommand, 4> change_commands{{
    {ChangeKind::remove, "jobs-delete", "changes-delete", "deletes", "deleted"},
    {ChangeKind::move, "jobs-move", "changes-move", "moves", "moved"},
    {ChangeKind::make_ready, "jobs-run-now", "changes-makeReady", "makes ready", "made ready"},
    {ChangeKind::restore, "jobs-restore", "changes-restore", "restores", "restored"},
}};

/// One change, from its request to its answer.
struct Change {
    ChangeCommand command;
    std::string app;
    jobs::Options options;
    std::string caller;
    std::string file;
    std::vector<std::string> notes;

    [[nodiscard]] bool is_dry_run() const { return options.contains("dry_run"); }
};

[[noreturn]] void refuse_change(const std::string& why) {
    throw control::CommandError(control::bad_usage, why);
}

std::set<std::string> options_of(ChangeKind kind) {
    std::set<std::string> known{"dry_run", "token"};
    if (kind == ChangeKind::restore) {
        known.insert("file");
        return known;
    }
    known.insert(jobs::filter_names.begin(), jobs::filter_names.end());
    known.insert({"ids", "all", "state", "at_most"});
    if (kind == ChangeKind::move)
        known.insert("to");
    return known;
}

/// A mistake here could widen a deletion.
void check_selection(ChangeKind kind, const control::Request& request) {
    const bool has_ids = !request.option("ids").empty();
    if (has_ids == (request.option("all") == "true"))
        refuse_change("give either ids or all");
    const auto state = lower(request.option("state"));
    for (const std::string name : jobs::filter_names) {
        if (has_ids && (request.options.contains(name) || !state.empty()))
            refuse_change("filters go with all, and not with ids");
    }
    if (request.options.contains("error") || state == "running" || state == "ended")
        refuse_change(
            "only jobs that are ready or delayed can be changed; `drover jobs cancel` ends a running one");
    if (kind == ChangeKind::make_ready && state == "ready")
        refuse_change("those jobs are ready already");
}

void check_target_queue(const std::string& queue) {
    if (queue.empty())
        refuse_change("name the queue with `to`");
    const bool is_another_key =
        queue.ends_with(":delayed") || queue.ends_with(":reserved") || queue.ends_with(":notify");
    if (queue.size() > config::queue_name_limit || queue.find_first_of(",*") != std::string::npos ||
        printable(queue) != queue || trim(queue) != queue || is_another_key)
        refuse_change(fmt::format("`{}` cannot be the name of one queue", printable(queue)));
}

bool is_served(const policy::App& app, const std::string& queue) {
    return std::ranges::any_of(app.pools, [&](const auto& entry) {
        const auto names_it = [&](const config::Queue& each) { return matches(each.name, queue); };
        return entry.second.queues.contains(queue) ||
               std::ranges::any_of(entry.second.config.queues, names_it);
    });
}

/// Such as "the waiting jobs with class App\Jobs\Mail and queue high". A searched text is left out, since it
/// is part of the jobs' arguments.
std::string describe_selection(const Change& change, const control::Request& request) {
    if (change.command.kind == ChangeKind::restore)
        return "the jobs in " + change.file;
    if (change.options.contains("ids"))
        return "the waiting jobs with the ids " + request.option("ids").substr(0, 400);
    std::vector<std::string> filters;
    for (const auto& [name, value] : request.options) {
        if (!value.empty() &&
            (name == "state" || std::ranges::count(jobs::filter_names, std::string_view(name)) > 0))
            filters.push_back(name == "search" ? "a searched text" : name + " " + value.substr(0, 200));
    }
    return filters.empty() ? "all waiting jobs" : "the waiting jobs with " + join(filters, " and ");
}

std::string describe_destination(const Change& change) {
    if (change.command.kind == ChangeKind::move)
        return " to the queue " + change.options.at("to");
    return change.command.kind == ChangeKind::remove && !change.file.empty() ? ", saved in " + change.file
                                                                             : "";
}

control::Reply finish_change(Change change, const jobs::StoreAnswer& given, telemetry::EventLog& events) {
    if (change.command.kind == ChangeKind::remove && !change.file.empty()) {
        jobs::remove_if_empty(change.file);
        if (access(change.file.c_str(), F_OK) != 0)
            change.file.clear();
    }
    const auto answer = jobs::Answer::of(given.reply());
    const auto done = given.is_unfinished() ? jobs::Answer::of({control::done, given.text}) : answer;
    auto text = fmt::format("{} {} {}{}{}", change.caller, change.command.past,
                            answer.problem.empty() ? "" : "at least ", count_of(done.count("count"), "job"),
                            describe_destination(change));
    if (!answer.problem.empty())
        text = done.count("count") > 0 || !change.file.empty() ? answer.problem + "; before that, " + text
                                                               : answer.problem;
    else if (answer.field("stopped") == true)
        text += ", and then stopped";
    if (!change.is_dry_run())
        events.add(answer.problem.empty() ? Level::info : Level::warning, {change.app}, text, Topic::command);
    if (!answer.problem.empty())
        return {control::failed, text};
    Json result = answer.value;
    result["dry_run"] = change.is_dry_run();
    result["file"] = text_or_null(change.file);
    result["notes"] = change.notes;
    // With these in place of an age, a change covers no more than its dry run.
    result["times"] = Json::object();
    for (const char* name : {"since", "until"}) {
        if (change.options.contains(name))
            result["times"][name] = telemetry::format_time(std::stod(change.options.at(name)));
    }
    return {control::done, to_ascii(result)};
}

jobs::SavedJobsFile file_for(const Change& change, const Call& call, const policy::App& app,
                             const Settings& settings) {
    const Account caller = os::account_of(call.uid, call.is_on_socket() ? call.caller.peer.gid : getegid());
    if (change.command.kind == ChangeKind::remove && !change.is_dry_run())
        return jobs::create_saved_jobs(settings.state_directory, change.app, caller);
    if (change.command.kind != ChangeKind::restore)
        return {};
    const auto name = call.request.option("file");
    if (name.empty() || (!call.is_on_socket() && name.find('/') != std::string::npos))
        refuse_change(name.empty() ? "name the file"
                                   : "the API takes only the file's name, without its directory");
    return jobs::open_saved_jobs(settings.state_directory, name, change.app,
                                 {caller, is_admin(call.uid), app.current.launch.user.uid});
}

Change change_of(const ChangeCommand& command, const Call& call, const policy::App& app) {
    require_known_options(call.request, options_of(command.kind));
    Change change{command, app.config.name, jobs::checked_options(call.request, os::unix_time()),
                  caller_name(call)};
    // A script's unset variable must not widen a change, nor turn a dry run into a real one.
    for (const auto& [name, value] : call.request.options) {
        if (value.empty() && name != "target")
            refuse_change(fmt::format("`{}` is empty", name));
    }
    if (change.is_dry_run() && change.options.at("dry_run") != "true")
        refuse_change("`dry_run` is true, or is left out");
    if (command.kind != ChangeKind::restore)
        check_selection(command.kind, call.request);
    if (command.kind == ChangeKind::move) {
        const auto queue = call.request.option("to");
        check_target_queue(queue);
        if (!is_served(app, queue))
            change.notes.push_back(fmt::format("no pool of this host serves the queue {}", queue));
    }
    change.options.merge(queues_of(app));
    return change;
}

void start_change(const ChangeCommand& command, const Call& call, const policy::App& app,
                  const Settings& settings, telemetry::EventLog& events,
                  jobs::StoreRequests& store_requests) {
    using Access = jobs::StoreRequests::Access;
    Change change = change_of(command, call, app);
    store_requests.require_room(change.app);
    auto file = file_for(change, call, app, settings);
    change.file = file.path;
    // A master that is killed half-way has still named who it was.
    if (!change.is_dry_run())
        events.add(Level::info, {change.app},
                   fmt::format("{} {} {}{}", change.caller, command.verb,
                               describe_selection(change, call.request), describe_destination(change)),
                   Topic::command);
    const auto on_answer = [change, answer = call.answer, &events](const jobs::StoreAnswer& given) {
        answer(finish_change(change, given, events));
    };
    store_requests.ask({.app = change.app,
                        .command = command.in_app,
                        .options = change.options,
                        .access = change.is_dry_run() ? Access::read : Access::write,
                        .on_answer = on_answer,
                        .is_wanted = call.is_waiting,
                        .token = call.request.option("token"),
                        .file = std::move(file.fd)});
}

std::string token_in(const Call& call) {
    auto token = call.request.option("token");
    if (token.empty())
        refuse_change("give the `token` that was sent with the change");
    return token;
}

} // namespace

void add_change_job_commands(Dispatcher& dispatcher, HostRef host, const Settings& settings,
                             telemetry::EventLog& events, jobs::StoreRequests& store_requests) {
    for (const ChangeCommand& command : change_commands)
        dispatcher.pass_on(command.name,
                           [command, host, &settings, &events, &store_requests](const Call& call) {
                               start_change(command, call, *find_whole_app(host, call, "jobs"), settings,
                                            events, store_requests);
                           });

    dispatcher.answer_at_once("jobs-progress", [host, &store_requests](const Call& call) {
        const auto app = find_whole_app(host, call, "jobs");
        const auto report =
            jobs::Answer::of({control::done, store_requests.progress_of(app->config.name, token_in(call))});
        return to_ascii({{"count", report.count("count")},
                         {"seen", report.count("seen")},
                         {"total", report.count("total")}});
    });

    dispatcher.answer_at_once("jobs-stop", [host, &store_requests](const Call& call) {
        const bool is_under_way =
            store_requests.stop(find_whole_app(host, call, "jobs")->config.name, token_in(call));
        return to_ascii({{"stopping", is_under_way}});
    });
}

} // namespace drover::master
