#include "config/load.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "config/app_user.hpp"
#include "config/keys/app_reader.hpp"
#include "config/keys/common_keys.hpp"
#include "config/keys/monitoring_reader.hpp"
#include "config/keys/pool_reader.hpp"
#include "config/keys/program_reader.hpp"
#include "config/secrets.hpp"
#include "os/files.hpp"
#include "os/paths/path_walk.hpp"
#include "os/paths/path_writers.hpp"
#include "os/sockets/unix_socket.hpp"
#include "os/users.hpp"

namespace drover::config {
namespace {

constexpr std::size_t include_limit = 1'000;
constexpr std::size_t pool_limit = 2'000;

/// The same for every path that leads to one file.
std::string identity(const std::string& file) {
    std::error_code unreadable;
    const auto path = std::filesystem::canonical(file, unreadable);
    return unreadable ? file : path.string();
}

class Loader {
public:
    Loaded loaded;

    std::optional<std::string> read_main_file(const std::string& file, Trust trust) {
        const auto traced = os::trace_path(file);
        if (trust == Trust::anyone) {
            trusted_ = traced.writers;
            return read(file, file);
        }
        loaded.is_untrusted = traced.untrusted_writer().has_value();
        return read_trusted(file, traced,
                            fmt::format("run this from another directory, or as that user; if you trust the "
                                        "file, name it with `-c {}`",
                                        file));
    }

    void read_main(const std::string& text, const std::string& file) {
        const auto root = parse(text, file);
        if (!root)
            return;
        const Section top(*root, top_keys(), misplaced());
        auto& config = loaded.config;
        if (const auto* f = top.find("socket");
            f && f->path(config.socket) && config.socket.size() > os::socket_path_limit)
            f->error(fmt::format("longer than the {} bytes that a socket's path can hold; shorten it",
                                 os::socket_path_limit));
        if (const auto* f = top.find("state_directory"))
            f->path(config.state_directory);
        if (const auto* f = top.find("log"))
            read_log(*f, config.log, &config.log_format);
        if (const auto* f = top.find("http"))
            read_http(*f, config.http);
        for (const char* key : {"http", "alerts"}) {
            if (const auto* f = top.find(key))
                note_variables(f->node(), nullptr, config.variables);
        }
        if (const auto* f = top.find("alerts"))
            read_alerts(*f, config.alerts);
        if (const auto* f = top.find("history"))
            read_history(*f, config.history);
        read_definitions(top);
        if (const auto* f = top.find("include"))
            read_includes(*f, file);
        if (const auto* f = top.find("max_workers"); f && f->integer(config.max_workers, 1, worker_limit))
            check_host_size(*f);
        if (const auto* f = top.find("log"))
            check_shared_log(*f);
        check_commands(file);
        VariableUsers secrets;
        withhold_secrets(config, secrets);
        if (config.apps.empty() && config.programs.empty() && !loaded.problems.has_errors())
            loaded.problems.add({file, 1, "apps",
                                 "no app and no pool is defined; add `apps:` with a `directory` and `pools`, "
                                 "or `programs:`"});
    }

private:
    /// `source` leads to the same file.
    std::optional<std::string> read(const std::string& file, const std::string& source) {
        try {
            return os::read_file(source, file_size_limit + 1);
        } catch (const std::system_error& error) {
            loaded.problems.add({file, 0, "", "cannot be read: " + error.code().message()});
            return std::nullopt;
        }
    }

    /// A file names programs and the users that they run as, so its writer has all of our rights.
    std::optional<std::string> read_trusted(const std::string& file, const os::TracedPath& traced,
                                            const std::string& advice) {
        if (!traced.fd) {
            loaded.problems.add(
                {file, 0, "", fmt::format("cannot be read: {}", std::strerror(traced.error))});
            return std::nullopt;
        }
        const auto stranger = traced.untrusted_writer(trusted_);
        if (!stranger)
            return read(file, os::path_of(traced.fd));
        const auto owner = os::account_of(traced.info.st_uid, traced.info.st_gid);
        const bool is_owner = stranger->kind == os::Writer::Kind::owner && stranger->uid == owner.uid;
        const auto cause = is_owner ? "it belongs to " + owner.name
                                    : fmt::format("others than its owner, {}, can change it ({})", owner.name,
                                                  stranger->describe());
        loaded.problems.add({file, 0, "", fmt::format("not read, because {}; {}", cause, advice)});
        return std::nullopt;
    }

    static std::map<std::string, std::string> misplaced() {
        std::map<std::string, std::string> advice;
        for (const auto& key : program_keys())
            advice[key] = "it belongs to a program, under programs.NAME";
        for (const auto& key : pool_keys())
            advice[key] = "it belongs to a pool, under apps.NAME.pools.NAME";
        for (const auto& key : app_keys())
            advice[key] = "it belongs to an app, under apps.NAME";
        for (const auto& key : top_keys())
            advice[key] = "an included file holds only `apps` and `programs`";
        return advice;
    }

    std::optional<Field> parse(const std::string& text, const std::string& file) {
        const auto root = parse_document(text, file, loaded.problems);
        return root ? std::optional(Field(root, file, 1, "", loaded.problems)) : std::nullopt;
    }

    void read_definitions(const Section& top) {
        if (const auto* f = top.find("apps"))
            read_apps(*f);
        if (const auto* f = top.find("programs"))
            read_programs(*f);
    }

    /// Commands name apps and top-level programs alike, so the two share their names.
    bool claim(const std::string& name, const std::string& kind, const Field& field) {
        const auto [first, is_new] =
            defined_.emplace(name, std::pair(kind, fmt::format("{}:{}", field.file(), field.line())));
        const auto& [first_kind, place] = first->second;
        if (!is_new && first_kind == kind)
            field.error(fmt::format("this {} is already defined at {}; rename or remove one", kind, place));
        else if (!is_new)
            field.error(fmt::format("the {} at {} has the same name; rename one", first_kind, place));
        return is_new;
    }

    void read_apps(const Field& apps) {
        for (const auto& [name, field] : apps.entries()) {
            if (!claim(name, "app", field))
                continue;
            const auto& app = loaded.config.apps.emplace_back(read_app(name, field));
            check_log(app, field);
            note_app_variables(field.node(), app, loaded.config.variables);
            pools_ += std::max<std::size_t>(1, app.pools.size() + app.programs.size());
            if (pools_ > pool_limit)
                return field.error(
                    fmt::format("more than {} pools and programs in all; use a second master", pool_limit));
        }
    }

    void read_programs(const Field& programs) {
        for (const auto& [name, field] : programs.entries()) {
            if (claim(name, "program", field) && !add_program(name, field, nullptr, loaded.config.programs))
                return;
        }
        note_program_variables(programs.node(), loaded.config.programs, loaded.config.variables);
    }

    /// Two writers would each rotate the file under the other.
    void check_log(const App& app, const Field& field) {
        const auto& path = app.log.path;
        if (!path.empty() && (path == loaded.config.log.path || !log_files_.insert(path).second))
            field.error(fmt::format("another log is already written to {}; give each its own file", path));
    }

    /// The top-level log holds the output of every app that has no log of its own.
    void check_shared_log(const Field& field) const {
        const auto& config = loaded.config;
        if (config.log.path.empty())
            return;
        const auto path = os::trace_path(config.log.path);
        for (const auto& app : config.apps) {
            const Account& user = app.launch.user;
            const auto is_others = [&](const App& other) {
                return other.launch.user.uid != user.uid && other.log.path.empty();
            };
            const auto writer = path.writable_by(user);
            if (user.uid != 0 && writer && std::ranges::any_of(config.apps, is_others))
                return field.warn(
                    fmt::format("{}, so {} can read what other users' apps print; move the file",
                                writer->describe(), user.name));
        }
    }

    /// Outside an app, a command runs as the master's user unless it names another.
    void check_commands(const std::string& file) {
        const auto& config = loaded.config;
        std::map<uid_t, Account> app_users;
        for (const auto& app : config.apps)
            app_users[app.launch.user.uid] = app.launch.user;
        const auto check = [&](const std::string& key, const Account& user,
                               const std::vector<std::string>& paths) {
            for (const auto& [uid, app_user] : app_users) {
                if (const auto danger = privilege_warning(app_user, user, paths); !danger.empty())
                    return loaded.problems.add({file, 0, key, danger, true});
            }
        };
        for (const auto& program : config.programs) {
            auto paths = program.invocation.command;
            paths.push_back(program.invocation.directory);
            check("programs." + program.name, program.invocation.user, paths);
        }
        check("alerts.command", os::account_of(geteuid(), getegid()), config.alerts.command);
    }

    void read_includes(const Field& field, const std::string& main_file) {
        std::vector<std::string> files;
        for (const auto& item : field.items()) {
            std::string pattern;
            if (!item.text(pattern))
                continue;
            const auto base = std::filesystem::absolute(main_file).parent_path();
            // A pattern may match nothing, as an empty conf.d does; a plain name must exist.
            if (pattern.find_first_of("*?[") == std::string::npos)
                files.push_back(base / pattern);
            else
                std::ranges::copy(os::match_files(base, pattern), std::back_inserter(files));
        }
        if (files.size() > include_limit)
            return field.error(fmt::format("matches more than {} files; narrow it", include_limit));
        std::set seen{identity(main_file)};
        for (const auto& file : files) {
            if (!seen.insert(identity(file)).second)
                continue;
            const auto text = read_trusted(file, os::trace_path(file),
                                           "let only the main file's owner write to it and its directories, "
                                           "or take it out of `include`");
            if (const auto root = text ? parse(*text, file) : std::nullopt)
                read_definitions(Section(*root, {"apps", "programs"}, misplaced()));
        }
    }

    void check_host_size(const Field& field) const {
        long least = 0;
        for (const auto& app : loaded.config.apps) {
            for (const auto& pool : app.pools)
                least += pool.balance == Balance::simple ? pool.max_workers : pool.min_workers;
        }
        if (least > loaded.config.max_workers)
            field.warn(fmt::format(
                "the pools' minimums add up to {}, so some pools will get fewer workers; raise this limit",
                least));
    }

    std::map<std::string, std::pair<std::string, std::string>> defined_; ///< Each name's kind and place.
    std::set<std::string> log_files_;
    std::vector<os::Writer> trusted_; ///< Those who could have written the main file.
    std::size_t pools_ = 0;
};

} // namespace

const std::vector<std::string>& top_keys() {
    static const std::vector<std::string> keys{
        "socket", "state_directory", "max_workers", "include", "log",
        "apps",   "programs",        "http",        "alerts",  "history"};
    return keys;
}

Loaded load_file(const std::string& file, Trust trust) {
    Loader loader;
    if (const auto text = loader.read_main_file(file, trust))
        loader.read_main(*text, file);
    return std::move(loader.loaded);
}

Loaded load_text(const std::string& text, const std::string& file) {
    Loader loader;
    loader.read_main(text, file);
    return std::move(loader.loaded);
}

Loaded load_default(const std::string& directory) {
    return load_text("apps: {app: {directory: ., pools: {default: {}}}}", directory + "/artisan");
}

void require_runnable(Loaded& loaded, const std::string& file) {
    if (geteuid() == 0)
        return;
    const auto require = [&](const Account& user, const std::string& key, const char* what) {
        if (!user.name.empty() && user.uid != geteuid())
            loaded.problems.add(
                {file, 0, key + ".user",
                 fmt::format("only root can start {} as {}; run the master as root or as that user", what,
                             user.name)});
    };
    for (const auto& app : loaded.config.apps) {
        require(app.launch.user, "apps." + app.name, "workers");
        for (const auto& program : app.programs) {
            if (program.invocation.user != app.launch.user)
                require(program.invocation.user, fmt::format("apps.{}.programs.{}", app.name, program.name),
                        "a program");
        }
    }
    for (const auto& program : loaded.config.programs)
        require(program.invocation.user, "programs." + program.name, "a program");
}

} // namespace drover::config
