#pragma once

#include "config/model.hpp"
#include "os/processes/spawn.hpp"

namespace drover::config {

/// Marks a process that the master has started, and everything that this starts in turn. Its value is the
/// process's token, with which PHP also identifies itself on the socket.
constexpr const char* token_variable = "DROVER_WORKER";

/// Our own variables, less those that systemd meant for us alone and other users' secrets, with the user's
/// and the app's variables and the token.
os::Environment environment_for(const Launch& launch, const std::string& token);

} // namespace drover::config
