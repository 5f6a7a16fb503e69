#include "control/command_table.hpp"

#include <algorithm>
#include <climits>

namespace drover::control {
namespace {

const Argument json_flag{"--json", "Print JSON"};
const Argument only_this_app{.name = "APP", .help = "Only this app", .offers = apps};
const Argument app_or_pool{.name = "TARGET", .help = "APP or APP/POOL", .offers = apps | pools};
const Argument app_directory{
    .name = "DIR", .help = "The app's directory; by default, this one", .offers = directories};
const Argument php_option{"--php", "The PHP binary that runs the app; php by default", "PROGRAM", files};
constexpr const char* program_help = "The program, as APP/PROGRAM, or as PROGRAM if it belongs to no app";

/// It sends a request of its own, so that a master that knows no fleets refuses it.
Argument fleet_flag(const char* request, std::vector<const char*> excludes = {}) {
    return {.name = "--fleet",
            .help = "Do this on every host that runs the app; it needs `fleet: true`",
            .excludes = std::move(excludes),
            .sends = request};
}

/// A script's unset variable must not widen a pause to the whole app.
Argument newer_option(const char* name, const char* help, const char* value) {
    return {.name = name, .help = help, .value = value, .refuses_empty = true, .needs_newer_master = true};
}

const Argument queue_option = newer_option("--queue", "Only this queue; * stands for any characters", "NAME");
const Argument class_option =
    newer_option("--class", "Only the jobs of this class; * stands for any characters", "CLASS");

/// A script's unset variable must not select every job.
Argument filter(const char* name, const char* help, const char* value) {
    return {.name = name, .help = help, .value = value, .refuses_empty = true};
}

const Argument app_option{"--app", "The app; needed only if there are several", "APP", apps};

/// The arguments, followed by those of any list of jobs.
std::vector<Argument> with_list_options(std::vector<Argument> arguments) {
    const std::vector<Argument> options{
        app_option,
        {.name = "-n,--limit", .help = "How many to list; 50 by default", .value = "N", .range = {{1, 1000}}},
        {"--before", "List the next page; the end of each page gives the value", "CURSOR"},
        filter("--class", "Only those of this class; * stands for any characters", "CLASS"),
        filter("--queue", "Only those of this queue; * stands for any characters", "NAME"),
        filter("--tag", "Only those with this tag; * stands for any characters", "TAG"),
        filter("--error", "Only those with this text in their exception's class or message", "TEXT"),
        filter("--since", "Only those from this time on: an age such as 2h, or a date", "TIME"),
        filter("--until", "Only those up to this time", "TIME"),
        filter("--search", "Only those with this text in their id, class, tags, arguments or error", "TEXT"),
        json_flag,
    };
    arguments.insert(arguments.end(), options.begin(), options.end());
    return arguments;
}

std::vector<Argument> job_arguments() {
    return with_list_options({
        {.name = "ACTION",
         .help = "list (the default), count, show, delete, move, run-now, restore or cancel",
         .words = {"list", "count", "show", "delete", "move", "run-now", "restore", "cancel"}},
        {.name = "ID",
         .help = "A job's id; for restore, the file that a delete has saved",
         .offers = files,
         .is_list = true},
        {.name = "--state",
         .help = "ready, delayed, running or ended; by default, the first three",
         .value = "STATE",
         .words = {"ready", "delayed", "running", "ended"},
         .refuses_empty = true},
        {.name = "--by",
         .help = "Count by class (the default), queue or tag",
         .value = "WHAT",
         .words = {"class", "queue", "tag"},
         .refuses_empty = true},
        {.name = "--to", .help = "The queue to move them to", .value = "QUEUE", .refuses_empty = true},
        {"--all", "Delete, move or run every job that matches the filters"},
        {"--dry-run", "Only count what would be changed"},
        {"-y,--yes", "Do not ask for confirmation"},
    });
}

std::vector<Argument> batch_arguments() {
    return with_list_options({
        {.name = "ACTION",
         .help = "list (the default), show, retry, forget or prune",
         .words = {"list", "show", "retry", "forget", "prune"}},
        {.name = "ID", .help = "The ids to show, retry or forget", .is_list = true},
        {"--older-than", "Prune only those older than this; 24h by default", "AGE"},
    });
}

std::vector<Argument> failed_job_arguments() {
    auto arguments = batch_arguments();
    arguments.front().help =
        "list (the default), show, retry, forget, prune, or flush, which deletes all without asking";
    arguments.front().words.push_back("flush");
    arguments.push_back({"--all", "Retry or forget every failed job that matches the filters"});
    return arguments;
}

/// A request that any app's user may send, at any time, and that is answered with JSON.
Command data_request(const char* name, Http http) {
    return {.name = name,
            .who = Who::app_users,
            .http = http,
            .answers_json = true,
            .works_while_stopping = true};
}

Command change_of_jobs(const char* name) {
    Command command = data_request(name, Http::post);
    command.unset_is_empty = true;
    return command;
}

std::vector<Command> make_table() {
    return {
        {.name = "run",
         .help = "Start Drover in the foreground. This process is the master: it starts the workers"},
        {.name = "check",
         .help = "Check the configuration file for mistakes",
         .arguments = {{.name = "APP",
                        .help = "The app that --boot is for; needed only if there are several apps",
                        .offers = apps},
                       {"--boot", "Also check that the app's code in DIR boots; no job is run", "DIR",
                        directories}}},
        {.name = "status",
         .help = "Show pools, queues and workers",
         .arguments = {only_this_app, json_flag, fleet_flag("fleet-status")},
         .who = Who::app_users,
         .http = Http::get,
         .answers_json = true,
         .works_while_stopping = true},
        {.name = "logs",
         .help = "Show the latest lines of the log",
         .arguments = {{.name = "TARGET",
                        .help = "Only the lines of this APP, APP/POOL or program",
                        .offers = apps | pools | programs},
                       {"-f,--follow", "Keep showing new lines"},
                       {.name = "-n,--lines",
                        .help = "How many lines to show; 100 by default",
                        .value = "N",
                        .range = {{0, UINT_MAX}}},
                       {"--json", "Print one JSON object on each line"}},
         .who = Who::app_users,
         .answers_json = true,
         .works_while_stopping = true},
        {.name = "top",
         .help = "Watch queues and workers live",
         .arguments = {only_this_app,
                       {"--window",
                        "The time that the figures cover: 5m, 1h or 24h",
                        "SPAN",
                        nothing,
                        {"5m", "1h", "24h"}},
                       {"--json", "Print the figures once, as JSON"}}},
        {.name = "dashboard",
         .help = "Print the dashboard's link, with its token",
         .who = Who::admin,
         .works_while_stopping = true},
        {.name = "jobs",
         .help = "Find, count, show, delete, move or cancel jobs, and search those that have ended",
         .arguments = job_arguments()},
        {.name = "failed",
         .help = "List, show, retry, forget, flush or prune failed jobs",
         .arguments = failed_job_arguments()},
        {.name = "batches",
         .help = "List, show, retry, forget or prune batches",
         .arguments = batch_arguments()},
        {.name = "schedule",
         .help = "List the scheduled tasks with their last and next runs, or run one now",
         .arguments = {{.name = "APP",
                        .help = "Only this app; or `run`, to run a task now",
                        .offers = apps,
                        .words = {"run"}},
                       {.name = "TASK", .help = "After run: the task's name or command", .is_list = true},
                       app_option,
                       json_flag},
         .who = Who::app_users,
         .http = Http::get,
         .answers_json = true,
         .works_while_stopping = true},
        {.name = "reload",
         .help = "Read the configuration file again, and apply the changes",
         .who = Who::admin},
        {.name = "restart",
         .help = "Replace an app's workers after a deploy, and let running jobs finish; or restart a program",
         .arguments =
             {{.name = "TARGET",
               .help = "The app, needed only if there are several; or a program, as APP/PROGRAM or PROGRAM",
               .offers = apps | programs},
              {.name = "--all", .help = "Every app", .excludes = {"TARGET"}, .field = &Request::all},
              {.name = "--wait-drained",
               .help = "Also wait until the old workers have finished their jobs",
               .field = &Request::wait_drained},
              newer_option("--watch",
                           "Watch the new release for this long, such as 60s, and roll back if its jobs fail",
                           "TIME"),
              fleet_flag("fleet-restart", {"--all", "--wait-drained"})},
         .who = Who::app_users,
         .http = Http::post,
         .newer_name = "watched-restart"},
        {.name = "rollback",
         .help = "Run an app's workers from the previous release again",
         .arguments = {{.name = "APP", .help = "The app; needed only if there are several", .offers = apps}},
         .who = Who::app_users,
         .http = Http::post},
        {.name = "releases",
         .help = "List the release directories that are in use",
         .arguments = {{.name = "APP", .help = "Only this app", .offers = apps}},
         .who = Who::app_users,
         .works_while_stopping = true},
        {.name = "start",
         .help = "Start a program",
         .arguments = {{.name = "TARGET", .help = program_help, .offers = programs}},
         .who = Who::admin,
         .http = Http::post},
        // To stop a program is a request of its own, so that no master can take it for a stop of everything.
        {.name = "stop",
         .help = "Stop Drover once the running jobs have finished; or stop a program",
         .arguments = {{.name = "TARGET", .help = program_help, .offers = programs, .sends = "stop-program"},
                       {.name = "--now",
                        .help = "Do not wait: kill the running jobs, and put them back in their queues",
                        .excludes = {"TARGET"},
                        .field = &Request::now}},
         .who = Who::admin,
         .works_while_stopping = true},
        {.name = "scale",
         .help = "Change a pool's number of workers until the next reload",
         .arguments = {{.name = "POOL",
                        .help = "APP/POOL, or APP if it has one pool",
                        .offers = apps | pools},
                       {"SIZE", "The number of workers, or a range such as 2..8"}},
         .who = Who::admin,
         .http = Http::post},
        {.name = "pause",
         .help = "Stop starting new jobs, until `drover resume`; running jobs finish",
         .arguments = {app_or_pool, queue_option, class_option,
                       newer_option("--for", "Resume after this time, such as 10m", "TIME"),
                       fleet_flag("fleet-pause")},
         .who = Who::admin,
         .http = Http::post,
         .newer_name = "hold"},
        {.name = "resume",
         .help = "End a pause, or release a job class that the circuit breaker holds",
         .arguments = {app_or_pool, queue_option, class_option, fleet_flag("fleet-resume")},
         .who = Who::admin,
         .http = Http::post,
         .newer_name = "end-hold"},
        {.name = "upgrade",
         .help = "Switch to a newly installed version of Drover, without stopping any worker",
         .arguments = {{.name = "BINARY",
                        .help = "The new binary; by default, the path that the master was started from",
                        .offers = files}},
         .who = Who::admin,
         .works_while_stopping = true},
        {.name = "init",
         .help = "Print a configuration file for an app, to start from",
         .arguments = {app_directory, php_option}},
        {.name = "import",
         .help = "Convert Supervisor's or Horizon's settings, and print them as a configuration file"},
        {.name = "import supervisor",
         .help = "Convert Supervisor's files",
         .arguments = {{.name = "FILE",
                        .help = "supervisord.conf, or the files that have the [program:NAME] sections",
                        .offers = files,
                        .is_list = true,
                        .is_required = true}}},
        {.name = "import horizon",
         .help = "Convert an app's config/horizon.php",
         .arguments = {{"--env", "The environment in config/horizon.php; by default, the app's own", "NAME"},
                       app_directory,
                       php_option}},
        {.name = "doctor",
         .help = "Look for settings of the apps and of this host that could lose jobs",
         .arguments = {only_this_app, json_flag}},
        {.name = "systemd-unit",
         .help = "Print a systemd unit that runs this binary; save it as /etc/systemd/system/drover.service",
         .arguments = {{"--per-user", "Print drover@.service instead, which runs one master for each user"}}},

        // Requests that the commands above and the dashboard send.
        {.name = "stop-program", .who = Who::admin, .http = Http::post},
        {.name = "fleet-pause", .who = Who::admin, .http = Http::post, .newer_name = "fleet-hold"},
        {.name = "fleet-resume", .who = Who::admin, .http = Http::post, .newer_name = "fleet-end-hold"},
        {.name = "fleet-restart",
         .who = Who::app_users,
         .http = Http::post,
         .newer_name = "fleet-watched-restart"},
        {.name = "schedule-run", .who = Who::app_users, .http = Http::post},
        data_request("fleet-status", Http::get),
        data_request("figures", Http::get),
        data_request("recent", Http::get),
        data_request("timeline", Http::get),
        data_request("jobs-list", Http::get),
        data_request("jobs-count", Http::get),
        data_request("jobs-show", Http::get),
        data_request("jobs-cancel", Http::post),
        change_of_jobs("jobs-delete"),
        change_of_jobs("jobs-move"),
        change_of_jobs("jobs-run-now"),
        change_of_jobs("jobs-restore"),
        data_request("jobs-progress", Http::get),
        data_request("jobs-stop", Http::post),
        data_request("failed-list", Http::get),
        data_request("failed-show", Http::get),
        data_request("failed-retry", Http::post),
        data_request("failed-forget", Http::post),
        data_request("failed-flush", Http::none),
        data_request("failed-prune", Http::none),
        data_request("batches-list", Http::get),
        data_request("batches-show", Http::get),
        data_request("batches-retry", Http::post),
        data_request("batches-forget", Http::none),
        data_request("batches-prune", Http::none),
        {.name = "health", .who = Who::app_users, .http = Http::own_route, .works_while_stopping = true},
        {.name = "metrics", .who = Who::admin, .http = Http::own_route, .works_while_stopping = true},

        // What Drover's own processes use.
        {.name = "attach", .who = Who::app_users, .works_while_stopping = true},
        {.name = "take-over", .help = ""},
        {.name = "serve-dashboard", .help = ""},
    };
}

} // namespace

std::string Argument::key() const {
    const std::string_view names = name;
    const auto comma = names.find(',');
    return std::string(comma == std::string_view::npos ? names : names.substr(comma + 1));
}

const std::vector<Command>& commands() {
    static const auto table = make_table();
    return table;
}

const std::vector<Argument>& common_options() {
    static const std::vector<Argument> options{
        {"-c,--config",
         "The configuration file; by default $DROVER_CONFIG, ./drover.yaml or /etc/drover/drover.yaml",
         "FILE", files},
        {"--socket", "The master's control socket; by default, the configuration file gives it", "PATH",
         files},
    };
    return options;
}

const Command* find_command(std::string_view name) {
    const auto found = std::ranges::find_if(commands(), [&](const Command& command) {
        return name == command.name || (command.newer_name && name == command.newer_name);
    });
    return found == commands().end() ? nullptr : &*found;
}

} // namespace drover::control
