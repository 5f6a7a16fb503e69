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
    RedisAddress redis;     ///< Only if the master can speak to it itself.
    std::string key_prefix; ///< A queue's key is this and its name.
    Seconds poll = 1;       ///< What suits the driver.
    bool pausable = false;  ///< The app has `queue:pause`.

    [[nodiscard]] bool is_native() const { return !redis.host.empty(); }
    bool operator==(const Broker&) const = default;
};

/// What one look at a queue shows.
struct Reading {
    std::int64_t waiting = 0;
    Seconds oldest = 0;       ///< In Unix seconds: since when the oldest has waited, if that is known.
    bool capped = false;      ///< Counting stopped there.
    bool later = false;       ///< Jobs are delayed or reserved.
    std::int64_t delayed = 0; ///< Below 0: not known.
};

} // namespace drover::queues
