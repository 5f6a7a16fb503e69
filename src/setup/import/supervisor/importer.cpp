#include "setup/import/supervisor/importer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/command_line.hpp"
#include "config/program.hpp"
#include "config/values.hpp"
#include "setup/import/scheduler_command.hpp"
#include "setup/import/supervisor/files.hpp"
#include "setup/import/supervisor/secrets.hpp"
#include "setup/import/worker_command.hpp"
#include "setup/pool_draft.hpp"

namespace drover::setup {
namespace {

/// What all of an app's workers share, so programs that differ in it become apps of their own.
struct AppSettings {
    std::string directory;
    std::string user;
    std::vector<std::string> php;
    Variables env;

    bool operator==(const AppSettings&) const = default;
};

struct ImportedApp {
    AppSettings settings;
    Item pools{"pools"};
    Item programs{"programs"};
    std::set<std::string> names;
    bool has_schedule = false;
};

std::vector<std::string> all_unmarked(std::vector<std::string> words) {
    std::ranges::transform(words, words.begin(), unmarked);
    return words;
}

void add_env(const Variables& env, const Variables& inherited, Item& owner) {
    for (const auto& [name, value] : env) {
        if (!inherited.contains(name) || inherited.at(name) != value)
            owner.map("env").set_text(name, unmarked(value));
    }
}

/// Writes the command as one string if our loader would split that as Supervisor does, and else as a list.
/// `app_php` is what the loader would put in place of a leading `php`.
void add_command(SupervisorProgram process, const std::vector<std::string>& app_php, Item& program) {
    std::string remark;
    if (!app_php.empty() && app_php != std::vector<std::string>{"php"} && process.words.at(0) == "php") {
        process.command.insert(0, "env ");
        process.words.insert(process.words.begin(), "env");
        remark = "without `env`, php would mean the app's `php`";
    }
    auto one_line = process.command;
    std::ranges::replace(one_line, '\n', ' ');
    const auto ours = config::split_command(one_line, config::Quoting::posix);
    if (ours.words == process.words && !ours.shell_operator && !ours.unfinished)
        program.set("command", unmarked(one_line), remark);
    else
        program.set_list("command", all_unmarked(process.words), remark);
}

/// Laravel takes the larger of --delay and --backoff.
void fold_delay_into_backoff(Variables& options) {
    if (!options.contains("delay"))
        return;
    if (options.contains("backoff")) {
        const long delay = config::parse_integer(options["delay"]).value_or(0);
        const long first_backoff = config::parse_integer(split(options["backoff"], ',')[0]).value_or(0);
        if (delay <= first_backoff)
            return;
    }
    options["backoff"] = options["delay"];
}

/// Why a pool would not behave as this worker did; nothing if it would.
std::string obstacle_to_pool(const SupervisorProgram& process, const std::optional<ArtisanCall>& call) {
    if (!call || !call->is_worker())
        return "its worker runs behind a command that a pool cannot reproduce";
    if (call->arguments.size() > 1)
        return "its worker has more than one argument";
    if (has_variable(process.option("autostart")))
        return "a variable decides whether it starts";
    if (process.option("autorestart") != "true" &&
        (call->options.contains("once") || call->options.contains("stop-when-empty")))
        return "its worker runs once and stays down";
    if (process.command.find_first_of({instance_mark, padded_instance_mark}) != std::string::npos)
        return "its workers differ by number";
    return "";
}

/// Why `schedule: true` would not do what this scheduler did; nothing if it would.
std::string obstacle_to_schedule(const SupervisorProgram& process, const ArtisanCall& call) {
    if (process.option("autostart", "true") != "true")
        return "it does not always start by itself";
    if (call.command == "schedule:run" && !call.is_in_loop && process.option("autorestart") != "true")
        return "it runs once and stays down";
    const auto is_env = [](const std::string& option) { return option.starts_with("--env"); };
    if (std::ranges::any_of(call.other_options, is_env))
        return "it has an --env of its own";
    if (process.command.find_first_of({instance_mark, padded_instance_mark}) != std::string::npos)
        return "its processes differ by number";
    return "";
}

class Importer {
public:
    Draft draft;

    void add_all(const std::vector<SupervisorProgram>& processes) {
        std::vector<const SupervisorProgram*> programs;
        for (const auto& process : processes) {
            look_for_variables(process);
            note_secrets(process, draft);
            const auto call = find_artisan_call(process.words, process.directory);
            const auto obstacle = obstacle_to_pool(process, call);
            if (call && obstacle.empty()) {
                add_pool(process, *call);
                pools_priority_ = std::max(pools_priority_.value_or(process.priority), process.priority);
                continue;
            }
            if (runs_worker(process.words))
                draft.note(
                    process.section,
                    fmt::format(
                        "stays a program, as {}; a stop then signals its job, and kills it at stop_timeout",
                        obstacle));
            programs.push_back(&process);
            priorities_.insert(process.priority);
        }
        if (pools_priority_)
            priorities_.insert(*pools_priority_);
        // Programs come after the pools, so that they can join the apps that the pools have created.
        for (const auto* process : programs) {
            if (!add_schedule(*process))
                add_program(*process);
        }
        write();
    }

private:
    void look_for_variables(const SupervisorProgram& process) {
        auto texts = process.words;
        texts.insert(texts.end(), {process.directory, process.user, process.count, process.first});
        for (const auto* values : {&process.env, &process.options}) {
            for (const auto& [name, value] : *values)
                texts.push_back(value);
        }
        const auto text = join(texts, " ");
        if (text.find(config::instance_placeholder) != std::string::npos ||
            text.find({'$', variable_start}) != std::string::npos)
            draft.note(process.section, "Drover reads a literal {instance}, or a `$` before a variable, "
                                        "differently; rewrite that value");
        for (const auto& part : split(text, variable_start)) {
            if (const auto end = part.find(variable_end); end != std::string::npos)
                variables_.insert(part.substr(0, end));
        }
    }

    AppSettings settings_of(const SupervisorProgram& process, const ArtisanCall& call) {
        AppSettings settings{call.app_directory, process.user, call.php, process.env};
        if (settings.php.empty())
            settings.php = {"php"};
        if (settings.directory.empty()) {
            settings.directory = marked_variable("APP_DIRECTORY");
            draft.note(process.section, "the file does not say where artisan is; put the app's directory in "
                                        "place of ${APP_DIRECTORY}");
        }
        if (settings.user.empty())
            draft.note(process.section, "ran as supervisord's user, usually root; it now runs as the owner "
                                        "of artisan, unless you set `user`");
        return settings;
    }

    void add_pool(const SupervisorProgram& process, const ArtisanCall& call) {
        AppSettings settings = settings_of(process, call);
        for (const auto& [name, value] : call.env)
            settings.env[name] = value;
        const auto found = std::ranges::find(apps_, settings, &ImportedApp::settings);
        auto& app = found != apps_.end() ? *found : apps_.emplace_back(ImportedApp{settings});
        Item& pool = app.pools.map(unique_name(process.name, app.names));

        auto options = call.options;
        if (!call.arguments.empty() && !trim(call.arguments[0]).empty())
            pool.set("connection", unmarked(call.arguments[0]));
        if (!call.arguments.empty() && has_variable(call.arguments[0]))
            draft.note(process.section,
                       fmt::format("`connection: {}` is a guess; if that holds options, or nothing, write "
                                   "the pool's keys in its place",
                                   unmarked(call.arguments[0])));
        const auto queues = queue_names(options["queue"], process.section, draft);
        if (!queues.empty())
            pool.set_list("queues", queues);
        if (queues.size() > 1 || has_variable(options["queue"]))
            pool.set("balance", "priority", "in order, as before; `auto` gives each queue its own workers");
        if (process.option("autostart") == "false") {
            pool.set("workers", "0", fmt::format("{} when started", unmarked(process.count)));
            draft.note(process.section, "autostart=false became `workers: 0`; start it with `drover scale`");
        } else {
            pool.set("workers", unmarked(process.count));
        }
        fold_delay_into_backoff(options);
        if (call.command == "queue:listen" || options.contains("once")) {
            options["max-jobs"] = "1";
            draft.note(process.section,
                       "booted the app for each job, so it has `max_jobs: 1`; without that it is far faster");
        }
        add_work_options(options, pool, process.section, draft);
        if (options.contains("force"))
            pool.set("force", "true");
        if (call.nice != 0)
            pool.set("nice", std::to_string(call.nice));
        if (!call.other_options.empty())
            pool.set_list("args", all_unmarked(call.other_options));
        note_pool_changes(process, call);
    }

    void note_pool_changes(const SupervisorProgram& process, const ArtisanCall& call) {
        const auto note = [&](bool applies, const std::string& text) {
            if (applies)
                draft.note(process.section, text);
        };
        const auto wait = config::parse_integer(process.option("stopwaitsecs", "10"));
        const auto timeout =
            config::parse_integer(call.options.contains("timeout") ? call.options.at("timeout") : "60");
        if (wait && timeout && (*timeout == 0 || *wait < *timeout))
            note(true, fmt::format("unsafe: a stop killed its job after {}s (stopwaitsecs), though a job may "
                                   "run {}; Drover waits for the job",
                                   *wait, *timeout == 0 ? "for ever" : fmt::format("for {}s", *timeout)));
        else
            note(process.options.contains("stopwaitsecs"),
                 "stopwaitsecs is left out: Drover waits for the job, unless you set `stop_timeout`");
        note(process.option("autorestart") != "true", "unsafe: without autorestart=true, a worker stayed "
                                                      "down after queue:restart; Drover always replaces it");
        note(process.options.contains("stopsignal") || process.options.contains("stopasgroup"),
             "stopsignal and stopasgroup are left out: a worker exits between jobs, without a signal");
        note(process.options.contains("exitcodes"),
             "exitcodes is left out: a worker is replaced whatever its status");
        note(process.options.contains("umask"),
             "umask is left out: workers have the master's; set UMask= in its unit");
        note(process.priority != SupervisorProgram().priority, "priority is left out: pools start together");
        note(
            call.options.contains("stop-when-empty") || call.options.contains("stop-when-empty-for"),
            "--stop-when-empty is left out; for no idle workers, set `min_workers: 0` in place of `workers`");
        note(call.login_shell, "no login shell reads a profile any more; put its variables under `env`");
        note(call.redirected, "the shell's redirection is left out: output goes to Drover's log");
        note(!call.directory.empty() && call.directory != call.app_directory,
             "ran outside the app's directory; workers run inside it");
    }

    /// Finds or adds the app for a program. A program can add variables and name another user, but cannot
    /// unset its app's variables or user, so an app that has more than the program does not fit.
    ImportedApp& app_for_program(const AppSettings& settings) {
        const auto fits = [&](const ImportedApp& app) {
            return app.settings.directory == settings.directory &&
                   (!settings.user.empty() || app.settings.user.empty()) &&
                   std::ranges::all_of(app.settings.env, [&](const auto& variable) {
                       return settings.env.contains(variable.first);
                   });
        };
        const auto found = std::ranges::find_if(apps_, fits);
        return found != apps_.end()
                   ? *found
                   : apps_.emplace_back(ImportedApp{{settings.directory, settings.user, settings.php}});
    }

    /// The program's `order`: the rank of its priority, counted from that of the pools. Workers have order 0,
    /// and only a program with a lower order keeps running until their last job ends.
    [[nodiscard]] long order_of(const SupervisorProgram& process) const {
        const auto rank = [&](const auto& priority) {
            return std::distance(priorities_.begin(), priorities_.find(priority));
        };
        if (pools_priority_)
            return rank(process.priority) - rank(*pools_priority_);
        return priorities_.size() > 1 ? rank(process.priority) + 1 : 0;
    }

    /// Returns false if it is no scheduler, or one that has to stay a program.
    bool add_schedule(const SupervisorProgram& process) {
        const auto call = find_scheduler_call(process.words, process.directory);
        if (!call)
            return false;
        if (const auto obstacle = obstacle_to_schedule(process, *call); !obstacle.empty()) {
            draft.note(process.section,
                       "stays a program, and does not become `schedule: true`, as " + obstacle);
            return false;
        }
        AppSettings settings = settings_of(process, *call);
        for (const auto& [name, value] : call->env)
            settings.env[name] = value;
        const auto found = std::ranges::find(apps_, settings, &ImportedApp::settings);
        auto& app = found != apps_.end() ? *found : apps_.emplace_back(ImportedApp{settings});
        draft.note(process.section,
                   app.has_schedule || process.count != "1"
                       ? "ran the app's scheduler more than once; `schedule: true` runs it once"
                       : "became `schedule: true`, which lets running tasks finish; their results go to "
                         "Drover's log and to `drover schedule`");
        if (process.command.find("--run-output-file") != std::string::npos)
            draft.note(process.section,
                       "--run-output-file is left out; for a file of the app's own, set `log`");
        app.has_schedule = true;
        return true;
    }

    void add_program(const SupervisorProgram& process) {
        const auto call = find_artisan_call(process.words, process.directory);
        ImportedApp* app = call ? &app_for_program(settings_of(process, *call)) : nullptr;
        Item& programs = app ? app->programs : top_programs_;
        auto& names = app ? app->names : top_names_;
        Item& program = programs.map(unique_name(process.name, names));
        const AppSettings settings = app ? app->settings : AppSettings();
        add_command(process, settings.php, program);
        if (process.count != "1")
            program.set("count", unmarked(process.count));
        if (process.first != "0")
            program.set("first_instance", unmarked(process.first));
        if (!process.directory.empty() && process.directory != settings.directory &&
            process.directory != settings.directory + "/")
            program.set("directory", unmarked(process.directory));
        if (process.user != settings.user)
            program.set("user", unmarked(process.user));
        add_env(process.env, settings.env, program);
        if (const long order = order_of(process); order != 0)
            program.set("order", std::to_string(order), order < 0 ? "stops after the last job" : "");
        add_lifecycle(process, program);
        if (app && process.option("autorestart") == "false")
            program.set("restart_on_deploy", "false");
        const auto ends_in_horizon = [](const std::string& word) {
            return word.ends_with("artisan horizon");
        };
        const bool runs_horizon =
            call ? call->command == "horizon" : std::ranges::any_of(process.words, ends_in_horizon);
        if (runs_horizon)
            draft.note(
                process.section,
                "Horizon stays a program; to have pools in its place, run `drover import horizon DIR`");
    }

    void add_lifecycle(const SupervisorProgram& process, Item& program) {
        const auto copy_unless_default = [&](const char* theirs, const char* ours,
                                             const char* their_default) {
            if (const auto value = process.option(theirs, their_default); value != their_default)
                program.set(ours, unmarked(value));
        };
        if (process.options.contains("umask"))
            program.set_text("umask", unmarked(process.option("umask")));
        copy_unless_default("autostart", "autostart", "true");
        if (const auto restart = process.option("autorestart"); has_variable(restart))
            draft.note(
                process.section,
                "autorestart from a variable is left out; set `restart` to always, on-failure or never");
        else if (restart != "true")
            program.set("restart", restart == "false" ? "never" : "on-failure");
        if (const auto codes = process.option("exitcodes", "0"); codes != "0") {
            auto parts = split(unmarked(codes), ',');
            std::ranges::transform(parts, parts.begin(),
                                   [](const std::string& part) { return std::string(trim(part)); });
            program.set_list("exit_codes", parts);
        }
        copy_unless_default("stopsignal", "stop_signal", "TERM");
        copy_unless_default("stopasgroup", "stop_group", "false");
        if (const auto wait = process.option("stopwaitsecs", "10"); wait == "0")
            program.set("stop_timeout", "1ms", "0 would wait for ever");
        else if (wait != "10")
            program.set("stop_timeout", unmarked(wait) + "s");
    }

    void write() {
        std::set<std::string> directories;
        for (auto& app : apps_) {
            const auto name = unique_name(app_name_for(app.settings.directory), top_names_);
            const bool is_first_in_directory = directories.insert(app.settings.directory).second;
            if (!is_first_in_directory)
                draft.note(name, "an app of its own, as its user, PHP or variables differ from the rest in "
                                 "its directory; deploy with `drover restart --all`");
            Item& item = draft.root.map("apps").map(name);
            item.set("directory", unmarked(app.settings.directory));
            if (!app.settings.user.empty())
                item.set("user", unmarked(app.settings.user));
            if (const auto php = all_unmarked(app.settings.php);
                php.size() > 1 || php[0].find_first_of(" '\"") != std::string::npos)
                item.set_list("php", php);
            else if (php[0] != "php")
                item.set("php", php[0]);
            add_env(app.settings.env, {}, item);
            if (app.has_schedule)
                item.set("schedule", "true");
            for (const Item* part : {&app.pools, &app.programs}) {
                if (!part->items.empty())
                    item.items.push_back(*part);
            }
        }
        if (!top_programs_.items.empty())
            draft.root.items.push_back(top_programs_);
        for (const auto& name : variables_)
            draft.note(
                name,
                "came from supervisord's environment; set it in Drover's, or write its value in the file");
    }

    std::vector<ImportedApp> apps_;
    Item top_programs_{"programs"};
    std::set<std::string> top_names_;
    std::set<SupervisorPriority> priorities_;
    /// The highest among the pools, since a pool may need any program with a lower priority than its own.
    std::optional<SupervisorPriority> pools_priority_;
    std::set<std::string> variables_;
};

} // namespace

Draft import_supervisor(const std::vector<std::string>& files) {
    Importer importer;
    auto& draft = importer.draft;
    const auto processes = read_supervisor_files(files, draft);
    if (processes.empty()) {
        auto lines = draft.notes();
        lines.push_back(fmt::format("found no program in {}; name the files that hold [program:NAME]",
                                    join(files, ", ")));
        throw InputError(join(lines, "\n"));
    }
    importer.add_all(processes);
    draft.heading = fmt::format(
        "Imported from Supervisor: {}\nEach pool has a fixed size, as before. To scale it with the queue, "
        "replace workers with min_workers and max_workers.\nNext: run drover doctor, then start Drover.",
        printable(join(files, ", ")));
    return std::move(draft);
}

} // namespace drover::setup
