#include "config/load.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "config/app_reader.hpp"
#include "config/pool_reader.hpp"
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
        const Section top(*root, {"socket", "state_directory", "max_workers", "include", "apps"},
                          misplaced());
        auto& config = loaded.config;
        if (const auto* f = top.find("socket");
            f && f->path(config.socket) && config.socket.size() > os::socket_path_limit)
            f->error(fmt::format("longer than the {} bytes that a socket's path can hold; shorten it",
                                 os::socket_path_limit));
        if (const auto* f = top.find("state_directory"))
            f->path(config.state_directory);
        if (const auto* f = top.find("apps"))
            read_apps(*f);
        if (const auto* f = top.find("include"))
            read_includes(*f, file);
        if (const auto* f = top.find("max_workers"); f && f->integer(config.max_workers, 1, worker_limit))
            check_host_size(*f);
        if (config.apps.empty() && !loaded.problems.has_errors())
            loaded.problems.add(
                {file, 1, "apps",
                 "no app and no pool is defined; add `apps:` with a `directory` and `pools`"});
    }

private:
    static std::map<std::string, std::string> misplaced() {
        std::map<std::string, std::string> advice;
        for (const auto& key : pool_keys())
            advice[key] = "it belongs to a pool, under apps.NAME.pools.NAME";
        for (const auto& key : app_keys())
            advice[key] = "it belongs to an app, under apps.NAME";
        for (const auto* key : {"socket", "state_directory", "max_workers", "include"})
            advice[key] = "an included file holds only `apps`";
        return advice;
    }

    std::optional<Field> parse(const std::string& text, const std::string& file) {
        const auto root = parse_document(text, file, loaded.problems);
        return root ? std::optional(Field(root, file, 1, "", loaded.problems)) : std::nullopt;
    }

    void read_apps(const Field& apps) {
        for (const auto& [name, field] : apps.entries()) {
            const auto [first, is_new] =
                defined_.emplace(name, fmt::format("{}:{}", field.file(), field.line()));
            if (!is_new) {
                field.error(
                    fmt::format("this app is already defined at {}; rename or remove one", first->second));
                continue;
            }
            pools_ +=
                std::max<std::size_t>(1, loaded.config.apps.emplace_back(read_app(name, field)).pools.size());
            if (pools_ > pool_limit)
                return field.error(fmt::format("more than {} pools in all; use a second master", pool_limit));
        }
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
            if (const auto root = text ? parse(*text, file) : std::nullopt) {
                const Section top(*root, {"apps"}, misplaced());
                if (const auto* apps = top.find("apps"))
                    read_apps(*apps);
            }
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

    std::map<std::string, std::string> defined_;
    std::size_t pools_ = 0;
};

} // namespace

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
    for (const auto& app : loaded.config.apps) {
        if (!app.launch.user.name.empty() && app.launch.user.uid != geteuid())
            loaded.problems.add(
                {file, 0, fmt::format("apps.{}.user", app.name),
                 fmt::format("only root can start workers as {}; run the master as root or as that user",
                             app.launch.user.name)});
    }
}

} // namespace drover::config
