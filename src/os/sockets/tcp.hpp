#pragma once

#include "os/fd.hpp"

namespace drover::os {

/// Whether it is an IPv4 or IPv6 address, without brackets.
bool is_ip_address(const std::string& text);

/// Throws std::system_error.
Fd listen_tcp(const std::string& address, int port);

} // namespace drover::os
