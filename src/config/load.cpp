#include "config/load.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "config/app_reader.hpp"
#include "config/common_keys.hpp"
#include "config/pool_reader.hpp"
#include "config/program_reader.hpp"
#include "config/watch_reader.hpp"
#include "os/files.hpp"
#include "os/unix_socket.hpp"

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

    std::optional<std::string> read(const std::string& file) {
        try {
            return os::read_file(file, file_size_limit + 1);
        } catch (const std::system_error& error) {
            loaded.problems.add({file, 0, "", "cannot be read: " + error.code().message()});
            return std::nullopt;
        }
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
        if (const auto* f = top.find("alerts"))
            read_alerts(*f, config.alerts);
        read_definitions(top);
        if (const auto* f = top.find("include"))
            read_includes(*f, file);
        if (const auto* f = top.find("max_workers"); f && f->integer(config.max_workers, 1, worker_limit))
            check_host_size(*f);
        if (config.apps.empty() && config.programs.empty() && !loaded.problems.has_errors())
            loaded.problems.add({file, 1, "apps",
                                 "no app and no pool is defined; add `apps:` with a `directory` and `pools`, "
                                 "or `programs:`"});
    }

private:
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
    }

    /// Two writers would each rotate the file under the other.
    void check_log(const App& app, const Field& field) {
        const auto& path = app.log.path;
        if (!path.empty() && (path == loaded.config.log.path || !log_files_.insert(path).second))
            field.error(fmt::format("another log is already written to {}; give each its own file", path));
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
            const auto text = read(file);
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
            field.warn(
                fmt::format("the pools' minimums add up to {}, so some will get fewer; raise it", least));
    }

    std::map<std::string, std::pair<std::string, std::string>> defined_; ///< Each name's kind and place.
    std::set<std::string> log_files_;
    std::size_t pools_ = 0;
};

} // namespace

const std::vector<std::string>& top_keys() {
    static const std::vector<std::string> keys{"socket", "state_directory", "max_workers", "include", "log",
                                               "apps",   "programs",        "http",        "alerts"};
    return keys;
}

Loaded load_file(const std::string& file) {
    Loader loader;
    if (const auto text = loader.read(file))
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
