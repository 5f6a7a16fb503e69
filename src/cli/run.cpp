#include <cstdlib>
#include <filesystem>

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

std::string socket_for(const Invocation& invocation, const config::Config& config) {
    if (const auto named = invocation.text("--socket"); !named.empty())
        return fs::absolute(named);
    return config.socket.empty() ? control::default_socket() : config.socket;
}

} // namespace

int run(const Invocation& invocation) {
    // Held until the master listens for them, so that an early TERM is a stop too, even as PID 1.
    os::mask_all_signals(SIG_BLOCK);
    const auto file = find_file(invocation);
    master::Settings settings{.file = file.path,
                              .directory = fs::current_path(),
                              .binary = invocation.own_binary(),
                              .arguments = invocation.argv,
                              .started = os::now(),
                              .trust = file.trust};
    const auto config = load_or_report(file, settings.directory, true);
    if (!config)
        return control::bad_usage;
    settings.places_in_file = {config->socket, config->state_directory};
    settings.socket = socket_for(invocation, *config);
    settings.state_directory =
        config->state_directory.empty() ? default_state_directory() : config->state_directory;
    for (const auto& problem : os::unsafe_directories(settings.socket, settings.state_directory)) {
        if (geteuid() == 0)
            return report({control::failed, problem});
        report({control::failed, "warning: " + problem});
    }
    master::Master(settings, *config).run();
    return control::done;
}

} // namespace drover::cli
