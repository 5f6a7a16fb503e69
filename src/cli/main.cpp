#include <filesystem>

#include <CLI/CLI.hpp>
#include <fcntl.h>

#include "cli/commands.hpp"
#include "cli/setup.hpp"
#include "config/values.hpp"
#include "master/upgrade/handover.hpp"
#include "web/routes.hpp"
#include "web/server.hpp"
#include "workers/output/output_keeper.hpp"

namespace {

using namespace drover;

int dispatch(int argc, char** argv) {
    if (const char* state = std::getenv(master::handover_variable))
        return cli::resume_run(std::stoi(state));

    if (argc == 3 && std::string_view(argv[1]) == master::keep_command) {
        master::keep_outputs(argv[2]);
        return control::done;
    }

    CLI::App drover("Runs, balances and deploys Laravel queue workers.", "drover");
    cli::Options options;
    drover
        .add_option("-c,--config", options.file,
                    "The YAML file; else $DROVER_CONFIG, ./drover.yaml, /etc/drover/drover.yaml")
        ->type_name("FILE");
    drover.add_option("--socket", options.socket, "The master's socket, in place of the file's")
        ->type_name("PATH");
    drover.set_version_flag("--version", "drover " DROVER_VERSION);
    drover.footer("Exit status: 0 done, 1 failed, 2 bad usage or file, 3 no master is running.");
    drover.fallthrough();
    drover.require_subcommand(0, 1);

    control::Request request;
    std::string release;
    std::string size;
    bool as_json = false;
    const auto command = [&](const char* name, const char* help, const char* target = nullptr,
                             const char* target_help = "") {
        CLI::App* added = drover.add_subcommand(name, help);
        if (target)
            added->add_option(target, request.target, target_help)->type_name("");
        return added;
    };
    const char* a_program = "APP/PROGRAM, or a top-level PROGRAM";
    command("run", "Run the master in the foreground");
    command("check", "Validate the file", "APP", "With --boot, needed if there are several")
        ->add_option("--boot", release, "Also prove that this release boots")
        ->type_name("DIR");
    command("status", "Show pools, queues and workers", "APP", "Only this app")
        ->add_flag("--json", as_json, "As JSON");
    bool follow = false;
    unsigned lines = 100;
    auto* logs = command("logs", "Show the latest lines of the log", "TARGET", "APP, APP/POOL or a program");
    logs->add_flag("-f,--follow", follow, "Keep showing new lines");
    logs->add_option("-n,--lines", lines, "How many; 100 by default")->type_name("N");
    logs->add_flag("--json", as_json, "One JSON object on each line");
    auto* top = command("top", "Watch queues and workers live", "APP", "Only this app");
    top->add_option("--window", request.options["window"], "For the figures: 5m, 1h or 24h")
        ->type_name("SPAN");
    top->add_flag("--json", as_json, "Print the figures once, as JSON");
    command("dashboard", "Print the dashboard's link, with its token");
    cli::StoreQuery query;
    for (const bool is_failed : {true, false}) {
        auto* store = is_failed ? command("failed", "List, show, retry, forget, flush or prune failed jobs")
                                : command("batches", "List, show, retry, forget or prune batches");
        store->add_option("ACTION", query.action, "By default, list")->type_name("");
        store->add_option("ID", query.ids, "For show, retry and forget")->type_name("");
        store->add_option("--app", query.app, "Needed only if there are several")->type_name("APP");
        store->add_option("-n,--limit", query.limit, "How many to list; 50 by default")
            ->check(CLI::Range(1, 1000).description(""))
            ->type_name("N");
        store->add_option("--before", query.before, "List the next page")->type_name("CURSOR");
        store->add_option("--older-than", query.older_than, "What to prune; 24h by default")
            ->type_name("AGE");
        store->add_flag("--json", query.as_json, "As JSON");
        if (!is_failed)
            continue;
        store->add_flag("--all", query.all, "Retry or forget all that match");
        store->add_option("--queue", query.queue, "Only those of this queue")->type_name("NAME");
        store->add_option("--search", query.search, "Only those with this in their payload or exception")
            ->type_name("TEXT");
        // A script's unset variable must not select every job.
        for (const char* filter : {"--queue", "--search"})
            store->get_option(filter)->check(
                [](const std::string& text) { return std::string(text.empty() ? "is empty" : ""); });
    }
    command("reload", "Apply the edited file");
    auto* restart = command(
        "restart", "Deploy: replace an app's workers, and let running jobs finish. Or restart a program",
        "TARGET", "APP, needed only if there are several; or APP/PROGRAM, or a top-level PROGRAM");
    restart->add_flag("--all", request.all, "Every app")->excludes("TARGET");
    restart->add_flag("--wait-drained", request.wait_drained, "Also wait for the old workers' last jobs");
    command("releases", "List the release directories that are in use", "APP", "Only this app's");
    command("start", "Start a program", "TARGET", a_program);
    auto* stop =
        command("stop", "Finish the running jobs, then exit. Or stop a program", "TARGET", a_program);
    stop->add_flag("--now", request.now, "Kill the running jobs, and hand them back")->excludes("TARGET");
    auto* scale = command("scale", "Resize a pool until the next reload", "POOL",
                          "APP/POOL, or APP if it has one pool");
    scale->add_option("SIZE", size, "N, or MIN..MAX")->type_name("");
    command("pause", "Start no new job until `resume`", "TARGET", "APP or APP/POOL");
    command("resume", "End a pause", "TARGET", "APP or APP/POOL");
    command("upgrade", "Have the master execute its new binary, and keep the workers", "BINARY",
            "By default, the path that it was started by");
    bool fleet = false;
    for (const char* name : {"status", "restart", "pause", "resume"})
        drover.get_subcommand(name)->add_flag("--fleet", fleet, "On every host of the app's fleet");
    restart->get_option("--fleet")->excludes("--all")->excludes("--wait-drained");
    const auto run_setup = cli::add_setup_commands(drover, options);
    command("take-over", "")->group("");
    command(web::serve_command, "")->group("");

    try {
        drover.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        std::vector<std::string> names;
        for (const CLI::App* each : drover.get_subcommands({}))
            names.push_back(each->get_name());
        if (const auto extra = drover.remaining(); !extra.empty() && drover.get_subcommands().empty()) {
            if (const auto meant = config::closest(extra[0], names))
                return cli::report(
                    {control::bad_usage, "there is no such command; did you mean `" + *meant + "`?"});
        }
        return drover.exit(error) == 0 ? control::done : control::bad_usage;
    }
    if (drover.get_subcommands().empty())
        return cli::report({control::bad_usage, drover.help()});
    if (const auto status = run_setup())
        return *status;
    request.command = drover.get_subcommands()[0]->get_name();
    if (request.command == "run")
        return cli::run(options, {argv, argv + argc});
    if (request.command == "take-over")
        return cli::take_over();
    if (request.command == web::serve_command)
        web::serve();
    if (request.command == "top")
        return cli::top(options, request, as_json);
    if (request.command == "failed" || request.command == "batches")
        return cli::ask_store(options, request.command, query);
    if (request.command == "check")
        return cli::check(options, release, request.target);
    if (fleet && request.command == "status")
        return cli::fleet_status(options, request.target, as_json);
    // A command of its own, which a master that knows no fleets refuses.
    if (fleet)
        request.command.insert(0, "fleet-");
    if (request.command == "status")
        return cli::status(options, request.target, as_json);
    if (request.command == "logs") {
        request.options = {{"lines", std::to_string(lines)}, {"format", as_json ? "json" : "text"}};
        return cli::logs(options, request, follow);
    }
    if (request.command == "scale")
        return size.empty() ? cli::scale(options, "", request.target)
                            : cli::scale(options, request.target, size);
    // An older master must not take this for a whole stop. Nor may a script's empty variable cause one.
    if (stop->count("TARGET") > 0)
        request.command = "stop-program";
    if (request.command == "start" && request.target.empty())
        return cli::report(
            {control::bad_usage, "name the program to start; for the master, did you mean `run`?"});
    if (request.command == "stop-program" && request.target.empty())
        return cli::report(
            {control::bad_usage, "the program's name is empty; to stop the master, give none"});
    if (request.command == "upgrade" && !request.target.empty())
        request.target = std::filesystem::absolute(request.target);
    return cli::report(cli::ask_master(options, request));
}

} // namespace

int main(int argc, char** argv) {
    // If one of these were closed, the next descriptor that we open would receive the log.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
    try {
        return dispatch(argc, argv);
    } catch (const std::system_error& error) {
        return cli::report({control::failed, std::string("cannot ") + error.what()});
    } catch (const std::exception& error) {
        return cli::report({control::failed, error.what()});
    }
}
