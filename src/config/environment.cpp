#include "config/environment.hpp"

namespace drover::config {

os::Environment environment_for(const Launch& launch, const std::string& token) {
    auto env = os::own_environment();
    std::erase_if(env, [&](const auto& entry) {
        const std::string& name = entry.first;
        return name == "NOTIFY_SOCKET" || name == "JOURNAL_STREAM" || name.starts_with("WATCHDOG_") ||
               name.starts_with("LISTEN_") || launch.withheld.contains(name);
    });
    env["HOME"] = launch.user.home;
    env["USER"] = env["LOGNAME"] = launch.user.name;
    env["SHELL"] = launch.user.shell;
    // With both set, Symfony does not run stty to find the terminal's size. 80 is its own default, and each
    // further column costs Laravel time in every job's line.
    env["COLUMNS"] = "80";
    env["LINES"] = "50";
    for (const auto& [name, value] : launch.env)
        env[name] = value;
    env["PWD"] = launch.directory;
    env[token_variable] = token;
    return env;
}

} // namespace drover::config
