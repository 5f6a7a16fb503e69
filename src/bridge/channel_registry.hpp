#pragma once

#include <map>
#include <memory>

#include <sys/socket.h>

#include "os/sockets/stream.hpp"

namespace drover::bridge {

/// A PHP process has connected to the control socket, and has shown the token that it was started with.
struct IncomingChannel {
    std::string token;
    ucred peer{};
    bool is_forked = false; ///< From a template, as it says itself.
    /// Call it only to accept the connection.
    std::function<std::unique_ptr<os::Stream>()> take;

    /// Whether it was started in the way that is awaited, and still runs as `user`.
    [[nodiscard]] bool is_as_awaited(uid_t user, bool awaits_fork) const;
};

/// Passes each such connection to whoever has started that process: a worker, a template or a probe.
class ChannelRegistry {
public:
    /// Returns whether it has taken the connection.
    using Accept = std::function<bool(const IncomingChannel&)>;
    /// The token is awaited for as long as this is kept.
    using Registration = std::shared_ptr<void>;

    /// Only a process of `user` can use the token.
    [[nodiscard]] Registration await(const std::string& token, uid_t user, Accept accept);
    /// False if nobody takes it.
    bool offer(const IncomingChannel& incoming);

private:
    struct Awaited {
        uid_t user = 0;
        Accept accept;
    };

    std::map<std::string, Awaited> awaited_;
};

} // namespace drover::bridge
