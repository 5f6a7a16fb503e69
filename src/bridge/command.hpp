#pragma once

// How PHP is started with the bridge in front of artisan.

#include "config/model.hpp"
#include "os/processes/spawn.hpp"

namespace drover::bridge {

/// Marks a worker and everything that it starts. Its value is also what the worker attaches with.
constexpr const char* token_variable = "DROVER_WORKER";

/// Our own, less what systemd meant for us alone and other users' secrets, with the user's and the app's
/// variables and the token.
os::Environment environment_for(const config::Launch& launch, const std::string& token);

/// The bridge's settings, then `queue:work` and its options.
std::vector<std::string> worker_arguments(const config::Pool& pool);

/// The pool's `--env`, which decides which stores the app has; or nothing.
std::vector<std::string> environment_option(const config::Pool& pool);

/// `script` is the bridge's main.php. The result refers to `launch`.
os::Command worker_command(const config::Launch& launch, const std::string& script, const std::string& token,
                           const std::vector<std::string>& arguments);
/// `arguments` are the connection, and further options of `queue:work`.
os::Command probe_command(const config::Launch& launch, const std::string& script, const std::string& token,
                          const std::string& title, std::vector<std::string> arguments);
/// `arguments` are options of artisan.
os::Command clerk_command(const config::Launch& launch, const std::string& script, const std::string& token,
                          const std::string& title, std::vector<std::string> arguments);

os::Command template_command(const config::Launch& launch, const std::string& script,
                             const std::string& token, const std::string& title);

} // namespace drover::bridge
