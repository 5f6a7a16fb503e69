#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "config/app_user.hpp"
#include "master/master.hpp"
#include "master/problems.hpp"
#include "os/paths/path_writers.hpp"
#include "os/paths/state_files.hpp"

namespace drover::cli {
namespace {

namespace fs = std::filesystem;

/// A master of its own, with every pool paused, deploys the release: the very proof that `restart` makes.
/// If it boots, the text is a line to add for each pool that cannot hold a class.
control::Reply boot(config::Config config) {
    // Those belong to the master that is running.
    config.programs.clear();
    config.apps.at(0).programs.clear();
    config.log = {};
    config.alerts = {};
    config.http = {};
    config.apps[0].log = {};
    config.apps[0].alerts = {};
    config.apps[0].prune = {};
    config.apps[0].fleet = {};
    config.apps[0].schedule = {.enabled = config.apps[0].schedule.enabled, .only_proves = true};
    // A container's /tmp can be open to all without being sticky, and root keeps no socket in such a place.
    const std::string parent =
        geteuid() == 0 && os::trace_path("/tmp").untrusted_writer() ? "/dev/shm" : "/tmp";
    std::string directory = parent + "/drover-check-XXXXXX";
    os::check(mkdtemp(directory.data()) ? 0 : -1, "create a directory in " + parent);
    const std::shared_ptr<const char> owner(directory.c_str(), rmdir);
    chmod(directory.c_str(), 0711);
    unsetenv("NOTIFY_SOCKET");
    master::Master master({.socket = directory + "/drover.sock", .quiet = true}, config);
    master.pause_all();
    auto reply = master.run_only({.command = "restart"});
    if (reply.status != control::done)
        return reply;
    reply.text.clear();
    policy::each_pool(master.state(), [&](const policy::App& app, const policy::Pool& pool) {
        if (pool.hold_support == policy::HoldSupport::queues)
            reply.text +=
                fmt::format("\n{}/{}: {}", app.config.name, pool.config.name, master::no_class_holds);
    });
    return reply;
}

/// Only warnings, since the master may run as another user.
void warn_of_unsafe_directories(const config::Config& config) {
    if (geteuid() != 0)
        return;
    for (const auto& problem : os::unsafe_directories(config.socket, config.state_directory))
        report({control::failed, "warning: a master that runs as root will not start: " + problem});
}

} // namespace

int check(const Invocation& invocation) {
    const auto release = invocation.text("--boot");
    const auto app = invocation.text("APP");
    const auto found = find_file(invocation);
    const auto& file = found.path;
    const auto directory = fs::absolute(release.empty() ? "." : release).lexically_normal().string();
    auto config = load_or_report(found, directory, false);
    if (!config)
        return control::bad_usage;
    auto& apps = config->apps;
    if (release.empty()) {
        warn_of_unsafe_directories(*config);
        long pools = 0;
        long programs = std::ssize(config->programs);
        for (const auto& each : apps) {
            pools += std::ssize(each.pools);
            programs += std::ssize(each.programs);
        }
        return report({control::done,
                       fmt::format("{} is valid: {}, {}{}", file.empty() ? "the default configuration" : file,
                                   count_of(std::ssize(apps), "app"), count_of(pools, "pool"),
                                   programs > 0 ? ", " + count_of(programs, "program") : "")});
    }
    std::vector<std::string> names;
    std::ranges::transform(apps, std::back_inserter(names), &config::App::name);
    std::erase_if(apps, [&](const config::App& each) { return !app.empty() && each.name != app; });
    if (apps.empty() && file.empty())
        return report(
            {control::bad_usage, "found no drover.yaml that could define this app; name the file with -c"});
    if (apps.empty())
        return report({control::bad_usage,
                       fmt::format("no app is named `{}`; known apps: {}", app, join(names, ", "))});
    if (apps.size() != 1)
        return report(
            {control::bad_usage,
             "there are several apps, so name the one that this release belongs to: " + join(names, ", ")});
    auto& launch = apps[0].launch;
    if (geteuid() != 0 && geteuid() != launch.user.uid)
        return report({control::failed, fmt::format("only root or {} can boot this app", launch.user.name)});
    if (std::error_code unreadable; !fs::exists(directory + "/artisan", unreadable))
        return report({control::failed, "there is no artisan in " + directory});
    if (const auto objection = apps[0].names_user ? "" : config::release_owner_error(directory, launch.user);
        !objection.empty())
        return report({control::failed, objection});
    launch.directory = directory;
    auto reply = boot(*config);
    if (reply.status == control::done)
        reply.text = fmt::format(
            "{}: {} boots{}{}", apps[0].name, directory,
            file.empty() ? " with the default settings, since no drover.yaml was found" : "", reply.text);
    return report(reply);
}

} // namespace drover::cli
