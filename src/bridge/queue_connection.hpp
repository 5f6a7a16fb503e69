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
    std::string place;      ///< The same for connections whose settings lead to the same queues.
    Seconds poll = 1;       ///< What suits the driver.
    bool pausable = false;  ///< The app has `queue:pause`.

    /// Else the master needs a probe to reach it.
    [[nodiscard]] bool is_single_redis() const { return !redis.host.empty(); }
    /// With TLS, the master falls back on one if its own fails.
    [[nodiscard]] bool may_need_probe() const { return !is_single_redis() || redis.tls; }
    [[nodiscard]] std::string queue_place() const {
        return is_single_redis() ? redis.label() + "/" + std::to_string(redis.database) + "/" + key_prefix
                                 : place;
    }
    bool operator==(const QueueConnection&) const = default;
};

} // namespace drover::bridge
