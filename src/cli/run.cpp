#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>
#include <sys/prctl.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "control/client.hpp"
#include "master/master.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/paths/state_files.hpp"
#include "os/users.hpp"

namespace drover::cli {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

std::string default_state_directory() {
    if (auto systemds = variable("STATE_DIRECTORY"); !systemds.empty())
        return systemds.substr(0, systemds.find(':'));
    if (geteuid() == 0)
        return "/var/lib/drover";
    const auto base = variable("XDG_STATE_HOME");
    return (base.empty() ? os::account_of(geteuid(), getegid()).home + "/.local/state" : base) + "/drover";
}

/// As it was called, not resolved: a package may upgrade it by pointing a symlink elsewhere.
std::string own_binary(const std::string& called) {
    const auto found = os::find_program(called, {}, fs::current_path());
    std::error_code unreadable;
    return found && fs::equivalent(*found, "/proc/self/exe", unreadable) ? *found
                                                                         : os::resolve("/proc/self/exe");
}

/// A new version can be stricter than the one that read the file, and a reboot is a bad time to learn that.
std::string warnings_after_upgrade(const master::Handover& handover) {
    const auto& settings = handover.settings;
    const auto loaded = settings.load();
    auto obstacles = loaded.problems.has_errors() ? loaded.problems.lines() : std::vector<std::string>();
    if (geteuid() == 0)
        std::ranges::copy(master::unsafe_directories(settings.socket, settings.state_directory),
                          std::back_inserter(obstacles));
    std::string text;
    if (!obstacles.empty())
        text += "\nwarning: mend this, or the next start will fail:\n" + join(obstacles, "\n");
    for (const auto& app : loaded.config.apps) {
        const auto running = handover.host.apps.find(app.name);
        const Account& user = app.launch.user;
        if (running != handover.host.apps.end() && !user.name.empty() &&
            running->second.current.launch.user.uid != user.uid)
            text += fmt::format("\nwarning: {} still runs as {}; `drover reload` moves it to {}", app.name,
                                running->second.current.launch.user.name, user.name);
    }
    return text;
}

} // namespace

int run(const Options& options, const std::vector<std::string>& arguments) {
    // Held until the master listens for them, so that an early TERM is a stop too, even as PID 1.
    os::mask_all_signals(SIG_BLOCK);
    const auto file = find_file(options);
    master::Settings settings{.file = file.path,
                              .directory = fs::current_path(),
                              .binary = own_binary(arguments.at(0)),
                              .arguments = arguments,
                              .started = os::now(),
                              .trust = file.trust};
    const auto config = load_or_report(file, settings.directory, true);
    if (!config)
        return control::bad_usage;
    settings.places_in_file = {config->socket, config->state_directory};
    settings.socket = !options.socket.empty()   ? fs::absolute(options.socket).string()
                      : !config->socket.empty() ? config->socket
                                                : control::default_socket();
    settings.state_directory =
        config->state_directory.empty() ? default_state_directory() : config->state_directory;
    for (const auto& problem : master::unsafe_directories(settings.socket, settings.state_directory)) {
        if (geteuid() == 0)
            return report({control::failed, problem});
        report({control::failed, "warning: " + problem});
    }
    master::Master(settings, *config).run();
    return control::done;
}

int resume_run(int state) {
    const auto failure = variable(master::failure_variable);
    unsetenv(master::handover_variable);
    unsetenv(master::failure_variable);
    std::optional<master::Master> master;
    {
        os::raise_descriptor_limit();
        const auto handover = master::read_handover(state);
        os::set_children_descriptor_limit(handover.descriptor_limit);
        const auto descriptors = handover.descriptors();
        const std::set inherited(descriptors.begin(), descriptors.end());
        try {
            os::Fd::spared = &inherited;
            master.emplace(handover);
            os::Fd::spared = nullptr;
        } catch (const std::exception& error) {
            os::Fd::spared = nullptr;
            if (!failure.empty())
                throw;
            setenv(master::failure_variable, error.what(), 1);
            master::execute_master("the old binary", handover.old_binary, handover, state);
        }
        prctl(PR_SET_NAME, fs::path(handover.settings.binary).filename().c_str());
        control::Reply reply =
            failure.empty()
                ? control::Reply{control::done,
                                 fmt::format("upgraded from {} to {}, with the same pid and workers",
                                             handover.version, DROVER_VERSION)}
                : control::Reply{control::failed, "not upgraded, and the old master carries on: " + failure};
        if (failure.empty())
            reply.text += warnings_after_upgrade(handover);
        if (master)
            master->note(failure.empty() ? master::Level::info : master::Level::error, reply.text);
        const auto line = control::encode(reply);
        send(handover.caller, line.data(), line.size(), MSG_NOSIGNAL);
        for (const int fd : {handover.caller, handover.old_binary, state})
            close(fd);
    }
    if (master)
        master->run();
    return control::done;
}

int take_over() {
    master::read_handover(STDIN_FILENO);
    return report({control::done, master::fit_to_take_over});
}

} // namespace drover::cli
