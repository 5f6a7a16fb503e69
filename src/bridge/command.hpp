#pragma once

// How PHP is started with the bridge in front of artisan.

#include "os/processes/spawn.hpp"
#include "policy/state.hpp"

namespace drover::bridge {

/// The bridge's settings, then `queue:work` and its options.
std::vector<std::string> worker_arguments(const config::Pool& pool);

/// The pool's `--env`, which decides which stores the app has; or nothing.
std::vector<std::string> environment_option(const config::Pool& pool);

/// The same for a whole app: the last pool's that has one.
std::vector<std::string> environment_option(const policy::App& app);

/// For the scheduler, which belongs to no pool: only an `--env` that all pools have.
std::vector<std::string> common_environment_option(const policy::App& app);

/// `script` is the bridge's main.php. Each of these results refers to `launch`.
os::Command worker_command(const config::Launch& launch, const std::string& script, const std::string& token,
                           const std::vector<std::string>& arguments);

os::Command template_command(const config::Launch& launch, const std::string& script,
                             const std::string& token, const std::string& app);

/// A process that boots the app for the master, and runs no job.
struct Helper {
    const char* mode;  ///< As Entry.php knows it.
    std::string title; ///< For `ps`. It must not match a search for `queue:work`.
    std::vector<std::string> arguments;
};
os::Command helper_command(const config::Launch& launch, const std::string& script, const std::string& token,
                           const Helper& helper);

/// A probe that boots no app.
os::Command light_probe_command(const config::Launch& launch, const std::string& script,
                                const std::string& token, const std::string& title,
                                const std::string& extension_directory);

} // namespace drover::bridge
