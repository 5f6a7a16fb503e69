#include "setup/import/supervisor.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/command_line.hpp"
#include "config/program.hpp"
#include "config/values.hpp"
#include "setup/import/supervisor_files.hpp"
#include "setup/import/worker_command.hpp"
#include "setup/pool_draft.hpp"

namespace drover::setup {
namespace {

/// What all of an app's workers share, so programs that differ in it become apps of their own.
struct Home {
    std::string directory;
    std::string user;
    std::vector<std::string> php;
    Variables env;

    bool operator==(const Home&) const = default;
};

struct ImportedApp {
    Home home;
    Item pools{"pools"};
    Item programs{"programs"};
    std::set<std::string> names;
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

/// As it was written, if our loader splits it the same way. `app_php` is what a leading `php` would become.
void add_command(Supervised process, const std::vector<std::string>& app_php, Item& program) {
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

bool names_secret(const std::string& name) {
    const auto word = lower(name);
    return std::ranges::any_of(std::array{"pass", "_pw", "_pwd", "token", "key", "dsn", "auth", "salt"},
                               [&](const char* end) { return word.ends_with(end); }) ||
           std::ranges::any_of(std::array{"passw", "passphrase", "secret", "credential", "webhook"},
                               [&](const char* part) { return word.find(part) != std::string::npos; });
}

/// A URL with a password, or with a token in place of the user.
bool has_url_secret(const std::string& text) {
    for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
        const auto authority = text.substr(at + 3, text.find_first_of("/ ", at + 3) - at - 3);
        const auto end = authority.rfind('@');
        if (end == std::string::npos)
            continue;
        const auto login = authority.substr(0, end);
        const auto secret = login.substr(login.find(':') + 1);
        if (!secret.empty() && !has_variable(secret))
            return true;
    }
    return false;
}

bool is_secret_setting(const std::string& name, const std::string& value) {
    return has_url_secret(value) || (names_secret(name) && !value.empty() && !has_variable(value));
}

/// Why a pool would not behave as this worker did; nothing if it would.
std::string obstacle_to_pool(const Supervised& process, const std::optional<ArtisanCall>& call) {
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

class Importer {
public:
    Draft draft;

    void add_all(const std::vector<Supervised>& processes) {
        std::vector<const Supervised*> programs;
        for (const auto& process : processes) {
            look_for_variables(process);
            look_for_secrets(process);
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
        // After the pools, so that a program finds the app that they make.
        for (const auto* process : programs)
            add_program(*process);
        write();
    }

private:
    void look_for_variables(const Supervised& process) {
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

    /// Supervisor's files are often root's alone, while an app's user may have to read ours.
    void look_for_secrets(const Supervised& process) {
        for (const auto& [name, value] : process.env) {
            if (is_secret_setting(name, value))
                draft.note(name, "the file now holds its value; keep the file private, or move that to .env");
        }
        for (const auto& word : split(join(process.words, " "), ' ')) {
            const auto equals = word.find('=');
            if (has_url_secret(word) || (equals != std::string::npos &&
                                         is_secret_setting(word.substr(0, equals), word.substr(equals + 1))))
                draft.note(
                    process.section,
                    "its command seems to hold a secret, and so does the file now; keep the file private");
        }
    }

    Home home_of(const Supervised& process, const ArtisanCall& call) {
        Home home{call.app_directory, process.user, call.php, process.env};
        if (home.php.empty())
            home.php = {"php"};
        if (home.directory.empty()) {
            home.directory = marked_variable("APP_DIRECTORY");
            draft.note(process.section, "the file does not say where artisan is; put the app's directory in "
                                        "place of ${APP_DIRECTORY}");
        }
        if (home.user.empty())
            draft.note(process.section, "ran as supervisord's user, usually root; it now runs as the owner "
                                        "of artisan, unless you set `user`");
        return home;
    }

    void add_pool(const Supervised& process, const ArtisanCall& call) {
        Home home = home_of(process, call);
        for (const auto& [name, value] : call.env)
            home.env[name] = value;
        const auto found = std::ranges::find(apps_, home, &ImportedApp::home);
        auto& app = found != apps_.end() ? *found : apps_.emplace_back(ImportedApp{home});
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
        // Laravel takes the larger of the two.
        if (options.contains("delay") &&
            (!options.contains("backoff") ||
             config::parse_integer(options["delay"]).value_or(0) >
                 config::parse_integer(split(options["backoff"], ',')[0]).value_or(0)))
            options["backoff"] = options["delay"];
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

    void note_pool_changes(const Supervised& process, const ArtisanCall& call) {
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
             "stopsignal and stopasgroup are left out: a worker leaves between jobs, without a signal");
        note(process.options.contains("exitcodes"),
             "exitcodes is left out: a worker is replaced whatever its status");
        note(process.options.contains("umask"),
             "umask is left out: workers have the master's; set UMask= in its unit");
        note(process.priority != Supervised().priority, "priority is left out: pools start together");
        note(
            call.options.contains("stop-when-empty") || call.options.contains("stop-when-empty-for"),
            "--stop-when-empty is left out; for no idle workers, set `min_workers: 0` in place of `workers`");
        note(call.login_shell, "no login shell reads a profile any more; put its variables under `env`");
        note(call.redirected, "the shell's redirection is left out: output goes to Drover's log");
        note(!call.directory.empty() && call.directory != call.app_directory,
             "ran outside the app's directory; workers run inside it");
    }

    /// A program can add to its app's variables and name another user, but can shed neither.
    ImportedApp& app_for_program(const Home& home) {
        const auto fits = [&](const ImportedApp& app) {
            return app.home.directory == home.directory && (!home.user.empty() || app.home.user.empty()) &&
                   std::ranges::all_of(
                       app.home.env, [&](const auto& variable) { return home.env.contains(variable.first); });
        };
        const auto found = std::ranges::find_if(apps_, fits);
        return found != apps_.end() ? *found
                                    : apps_.emplace_back(ImportedApp{{home.directory, home.user, home.php}});
    }

    /// Its rank, counted from the pools: workers stand at 0, and only a program below that outlasts their
    /// jobs.
    [[nodiscard]] long order_of(const Supervised& process) const {
        const auto rank = [&](const auto& priority) {
            return std::distance(priorities_.begin(), priorities_.find(priority));
        };
        if (pools_priority_)
            return rank(process.priority) - rank(*pools_priority_);
        return priorities_.size() > 1 ? rank(process.priority) + 1 : 0;
    }

    void add_program(const Supervised& process) {
        const auto call = find_artisan_call(process.words, process.directory);
        ImportedApp* app = call ? &app_for_program(home_of(process, *call)) : nullptr;
        Item& program = app ? app->programs.map(unique_name(process.name, app->names))
                            : top_programs_.map(unique_name(process.name, top_names_));
        const Home home = app ? app->home : Home();
        add_command(process, home.php, program);
        if (process.count != "1")
            program.set("count", unmarked(process.count));
        if (process.first != "0")
            program.set("first_instance", unmarked(process.first));
        if (!process.directory.empty() && process.directory != home.directory &&
            process.directory != home.directory + "/")
            program.set("directory", unmarked(process.directory));
        if (process.user != home.user)
            program.set("user", unmarked(process.user));
        add_env(process.env, home.env, program);
        if (const long order = order_of(process); order != 0)
            program.set("order", std::to_string(order), order < 0 ? "stops after the last job" : "");
        add_lifecycle(process, program);
        if (app && process.option("autorestart") == "false")
            program.set("restart_on_deploy", "false");
        const auto ends_in_horizon = [](const std::string& word) {
            return word.ends_with("artisan horizon");
        };
        if (call ? call->command == "horizon" : std::ranges::any_of(process.words, ends_in_horizon))
            draft.note(
                process.section,
                "Horizon stays a program; to have pools in its place, run `drover import horizon DIR`");
    }

    void add_lifecycle(const Supervised& process, Item& program) {
        const auto carry = [&](const char* theirs, const char* ours, const char* usual) {
            if (const auto value = process.option(theirs, usual); value != usual)
                program.set(ours, unmarked(value));
        };
        if (process.options.contains("umask"))
            program.set_text("umask", unmarked(process.option("umask")));
        carry("autostart", "autostart", "true");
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
        carry("stopsignal", "stop_signal", "TERM");
        carry("stopasgroup", "stop_group", "false");
        if (const auto wait = process.option("stopwaitsecs", "10"); wait == "0")
            program.set("stop_timeout", "1ms", "0 would wait for ever");
        else if (wait != "10")
            program.set("stop_timeout", unmarked(wait) + "s");
    }

    void write() {
        std::set<std::string> directories;
        for (auto& app : apps_) {
            const auto name = unique_name(app_name_for(app.home.directory), top_names_);
            if (!directories.insert(app.home.directory).second)
                draft.note(name, "an app of its own, as its user, PHP or variables differ from the rest in "
                                 "its directory; deploy with `drover restart --all`");
            Item& item = draft.root.map("apps").map(name);
            item.set("directory", unmarked(app.home.directory));
            if (!app.home.user.empty())
                item.set("user", unmarked(app.home.user));
            if (const auto php = all_unmarked(app.home.php);
                php.size() > 1 || php[0].find_first_of(" '\"") != std::string::npos)
                item.set_list("php", php);
            else if (php[0] != "php")
                item.set("php", php[0]);
            add_env(app.home.env, {}, item);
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
    std::set<std::pair<long, long>> priorities_;
    std::optional<std::pair<long, long>>
        pools_priority_; ///< The highest, as any pool may need what is below it.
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
    draft.heading = fmt::format("Imported from Supervisor: {}\n"
                                "Each pool has a fixed size, as before. With min_workers and max_workers in "
                                "place of workers, it follows demand.\n"
                                "Next: drover check, then drover doctor.",
                                printable(join(files, ", ")));
    return std::move(draft);
}

} // namespace drover::setup
