#pragma once

#include <memory>
#include <string>
#include <vector>

#include <sys/socket.h>

#include "os/fd.hpp"
#include "os/loop.hpp"

namespace drover::os {

struct Address {
    sockaddr_storage storage{};
    socklen_t size = 0;
};

/// One name lookup. It runs on a thread that nothing waits for, so a resolver that hangs delays nothing.
/// On libuv's thread pool it would delay the master's exit.
class Lookup {
public:
    using Done = std::function<void(std::vector<Address> addresses, std::string error)>;

    /// Throws std::system_error. `done` may destroy the lookup.
    Lookup(Loop& loop, const std::string& host, int port, Done done);

private:
    struct Result;
    std::shared_ptr<Result> result_;
    Watch watch_;
};

} // namespace drover::os
