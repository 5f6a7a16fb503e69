#pragma once

#include <functional>
#include <vector>

#include "base/units.hpp"
#include "control/protocol.hpp"

namespace drover::control {

/// Where a master of this user listens if its file names no socket.
std::string default_socket();

/// Where to look for a master when no socket is named: this user's own, then root's.
std::vector<std::string> default_sockets();

/// Is called again and again while an answer is late, with the time since the request. It must take some
/// time itself. False gives up.
using KeepWaiting = std::function<bool(Seconds)>;

/// Sends the request to the first of `sockets` that has a master, and waits for as long as the command takes.
Reply ask(const std::vector<std::string>& sockets, const Request& request,
          const KeepWaiting& keep_waiting = {});

} // namespace drover::control
