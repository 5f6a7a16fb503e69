#include "config/keys/app_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/app_user.hpp"
#include "config/keys/common_keys.hpp"
#include "config/keys/fleet_reader.hpp"
#include "config/keys/holds_reader.hpp"
#include "config/keys/monitoring_reader.hpp"
#include "config/keys/pool_reader.hpp"
#include "config/keys/program_reader.hpp"
#include "os/files.hpp"
#include "os/users.hpp"

namespace drover::config {
namespace {

/// Whether it holds artisan.
bool read_directory(const Field& field, std::string& into) {
    if (!field.path(into))
        return false;
    struct stat info {};
    if (stat(into.c_str(), &info) != 0)
        field.error(
            fmt::format("cannot open {}: {}; point it at the app's root", into, std::strerror(errno)));
    else if (!S_ISDIR(info.st_mode))
        field.error(fmt::format("{} is a file; point it at the directory that holds artisan", into));
    else if (stat((into + "/artisan").c_str(), &info) != 0)
        field.error(fmt::format("cannot find artisan in {}: {}; point it at the app's root", into,
                                std::strerror(errno)));
    else
        return true;
    return false;
}

/// For a root master, when the file names no user.
void choose_user(const Field& field, Launch& launch) {
    const auto [owner, reason] = owner_of_app(launch.directory);
    if (!owner || (!reason.empty() && !can_use_storage(*owner, launch.directory)))
        return field.error(fmt::format("{}, so it is not clear who should run the jobs; set `user`", reason));
    launch.user = *owner;
    check_user_lookup(field, launch.user);
    if (!reason.empty())
        field.warn(fmt::format("{}, so jobs will run as {}; set `user`", reason, owner->name));
    else if (owner->uid == 0)
        field.warn("root owns artisan, so jobs will run as root; set `user`");
}

void read_launch(const Section& section, const Field& field, Launch& launch) {
    const auto* directory = section.find("directory");
    if (!directory)
        field.error("has no `directory`; add the path that holds artisan");
    const bool has_artisan = directory && read_directory(*directory, launch.directory);

    if (const auto* f = section.find("user")) {
        read_user(*f, launch.user, "artisan's owner");
    } else if (geteuid() != 0) {
        launch.user = os::account_of(geteuid(), getegid());
        check_user_lookup(field, launch.user);
    } else if (has_artisan) {
        choose_user(field, launch);
    }
    if (const auto* f = section.find("env"))
        read_env(*f, launch.env);
    if (const auto* f = section.find("share_opcache"))
        f->boolean(launch.share_opcache);

    const auto* php = section.find("php");
    if (php && !php->words(launch.php))
        return;
    if (launch.php.empty() || !os::find_program(launch.php[0], launch.env, launch.directory))
        (php ? *php : field)
            .error(fmt::format("cannot find the program `{}`; install it, or give its full path as `php`",
                               launch.php.empty() ? "" : launch.php[0]));
}

/// Whether the program runs the very scheduler that `schedule` would.
bool runs_same_scheduler(const Program& program, const Launch& launch) {
    const Invocation& invocation = program.invocation;
    const auto& words = invocation.command;
    const auto artisan = std::ranges::find(words, "artisan");
    const bool is_plain =
        artisan != words.end() && artisan + 1 != words.end() && artisan[1] == scheduler_command &&
        std::ranges::none_of(words, [](const auto& word) { return word.starts_with("--env"); });
    return is_plain && program.autostart && program.count > 0 && invocation.directory.empty() &&
           invocation.env == launch.env;
}

/// Call it last, since it looks at the app's fleet and programs.
void read_schedule(const Field& field, App& app) {
    if (field.node().kind == Node::Kind::map) {
        app.schedule.enabled = true;
        const Section section(field, {"hosts"});
        std::size_t chosen = 0;
        if (const auto* f = section.find("hosts"); f && f->choice(chosen, {"all", "one"}))
            app.schedule.on_one_host = chosen == 1;
    } else {
        field.boolean(app.schedule.enabled);
    }
    if (app.schedule.on_one_host && !app.fleet.enabled)
        field.error("`hosts: one` needs a fleet; set `fleet: true` for the app, or write `schedule: true`");
    for (const Program& program : app.programs) {
        if (app.schedule.enabled && runs_same_scheduler(program, app.launch))
            field.error(fmt::format("the program `{}` runs the scheduler too, so each task would run twice; "
                                    "remove that program",
                                    program.name));
    }
}

} // namespace

const std::vector<std::string>& app_keys() {
    static const std::vector<std::string> keys{
        "directory",     "user",           "php",          "env",
        "share_opcache", "follow_symlink", "boot_timeout", "template_timeout",
        "defaults",      "pools",          "programs",     "log",
        "alerts",        "prune",          "fleet",        "breaker",
        "jobs",          "schedule"};
    return keys;
}

App read_app(const std::string& name, const Field& field) {
    std::map<std::string, std::string> elsewhere{
        {"environment", "did you mean `env`?"},
        {"scheduler", "did you mean `schedule`?"},
        {"cron", "did you mean `schedule`?"},
        {"path", "did you mean `directory`?"},
        {"rate", "it belongs to a class, under `jobs`, or to a queue"},
        {"max_running", "it belongs to a class, under `jobs`"}};
    for (const auto& key : program_keys())
        elsewhere[key] = "it belongs to a program, under `programs`";
    for (const auto& key : pool_keys())
        elsewhere[key] = "it belongs to a pool, under `pools`, or in `defaults`";
    const Section section(field, app_keys(), elsewhere);

    App app;
    app.name = name;
    check_name(name, field);
    read_launch(section, field, app.launch);
    app.names_user = section.find("user") != nullptr;
    if (const auto* f = section.find("follow_symlink"))
        f->boolean(app.follow_symlink);
    if (const auto* f = section.find("boot_timeout"))
        f->duration(app.boot_timeout);
    if (const auto* f = section.find("template_timeout"))
        f->duration(app.template_timeout);
    if (const auto* f = section.find("log"))
        read_log(*f, app.log, nullptr);
    if (const auto* f = section.find("alerts"))
        read_alerts(*f, app.alerts);
    if (const auto* f = section.find("prune"))
        read_prune(*f, app.prune);
    if (const auto* f = section.find("fleet"))
        read_fleet(*f, app.fleet);
    if (const auto* f = section.find("breaker"))
        read_breaker(*f, app.breaker);
    if (const auto* f = section.find("jobs"))
        app.jobs = read_job_rules(*f, app.breaker);

    const auto* defaults = section.find("defaults");
    const Pool base = defaults ? read_pool_keys(*defaults, {}) : Pool{};
    const auto* pools = section.find("pools");
    std::size_t queues = 0;
    std::size_t pools_and_args = 0;
    for (const auto& [pool_name, pool_field] : pools ? pools->entries() : decltype(pools->entries()){}) {
        check_name(pool_name, pool_field);
        auto& pool = app.pools.emplace_back(read_pool_keys(pool_field, base));
        pool.name = pool_name;
        check_pool(pool_field, pool);
        const auto is_capped = [](const auto& each) { return each.fleet_max_workers > 0; };
        if (!app.fleet.enabled && (is_capped(pool) || std::ranges::any_of(pool.queues, is_capped)))
            pool_field.error("fleet_max_workers needs a fleet; set `fleet: true` for the app");
        // `defaults` are copied into each pool, which the document's own limit does not see.
        queues += pool.queues.size();
        pools_and_args += 1 + pool.work.args.size();
        if (std::max(queues, pools_and_args) > 20'000) {
            pool_field.error(fmt::format("this app has more than 20000 {} in all; split it",
                                         queues > pools_and_args ? "queues" : "pools and args"));
            break;
        }
    }
    if (const auto* f = section.find("programs")) {
        for (const auto& [program_name, program_field] : f->entries()) {
            if (std::ranges::count(app.pools, program_name, &Pool::name) > 0)
                program_field.error("a pool of this app has the same name; rename one");
            if (!add_program(program_name, program_field, &app.launch, app.programs))
                break;
        }
    }
    if (const auto* f = section.find("schedule"))
        read_schedule(*f, app);
    // No worker is there to see `queue:restart`.
    if (app.pools.empty() && app.schedule.enabled && !section.find("follow_symlink"))
        app.follow_symlink = true;
    if (app.pools.empty() && app.programs.empty() && !app.schedule.enabled)
        (pools ? *pools : field)
            .error(
                "defines no pool; add one, as in `pools: {main: {queues: [default]}}`, or `schedule: true`");
    return app;
}

} // namespace drover::config
