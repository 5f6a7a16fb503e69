#pragma once

#include <string>

#include <sys/socket.h>

#include "os/fd.hpp"

namespace drover::os {

constexpr std::size_t socket_path_limit = 107;

/// These throw std::system_error. A path that starts with `@` is an abstract address.
Fd listen_at(const std::string& path);
Fd connect_to(const std::string& path, int type);

/// Who is at the other end, as the kernel tells it.
ucred peer_of(int fd);

} // namespace drover::os
