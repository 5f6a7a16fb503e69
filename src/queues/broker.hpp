#pragma once

#include <compare>
#include <string>

#include "base/units.hpp"

namespace drover::queues {

struct RedisAddress {
    std::string host; ///< Or the path of a Unix socket.
    int port = 0;
    std::string username;
    std::string password;
    int database = 0;

    [[nodiscard]] bool is_socket() const { return host.starts_with('/'); }
    /// Without the credentials.
    [[nodiscard]] std::string label() const { return is_socket() ? host : host + ":" + std::to_string(port); }
    auto operator<=>(const RedisAddress&) const = default;
};

/// A pool's queue connection, as a booted worker reports it.
struct Broker {
    std::string connection;
    std::string driver;
    std::string default_queue;
    std::string obstacle; ///< What keeps the master from reading it itself. If empty, the rest applies.
    RedisAddress redis;
    std::string key_prefix; ///< A queue's key is this and its name.
    Seconds retry_after = 0;

    [[nodiscard]] bool is_native() const { return obstacle.empty() && !redis.host.empty(); }
    bool operator==(const Broker&) const = default;
};

} // namespace drover::queues
