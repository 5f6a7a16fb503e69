#pragma once

#include "base/redis_address.hpp"
#include "base/units.hpp"

namespace drover::bridge {

/// A pool's queue connection, as a booted worker reports it.
struct QueueConnection {
    std::string name;
    std::string driver;
    std::string default_queue;
    RedisAddress redis;     ///< Only if the master can speak to it itself.
    std::string key_prefix; ///< A queue's key is this and its name.
    Seconds poll = 1;       ///< What suits the driver.
    bool pausable = false;  ///< The app has `queue:pause`.

    /// Else the master needs a probe to reach it.
    [[nodiscard]] bool is_plain_redis() const { return !redis.host.empty(); }
    bool operator==(const QueueConnection&) const = default;
};

} // namespace drover::bridge
