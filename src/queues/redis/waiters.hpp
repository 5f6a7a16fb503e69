#pragma once

#include <map>

#include "queues/redis/connection.hpp"

namespace drover::queues {

/// Hears of a new job at once on a server without client tracking. For each empty queue, one connection waits
/// on the list in which Laravel puts a token with each job. It moves the token to the same list, and so takes
/// nothing from workers or other hosts that wait there too.
class RedisWaiters {
public:
    /// With more queues, polling needs no more requests than a stock worker makes.
    static constexpr std::size_t queue_limit = 9;

    struct Handlers {
        std::function<void(const std::string& key)> pushed;
        os::Callback interrupted; ///< A wait has failed.
    };

    RedisWaiters(os::Loop& loop, RedisAddress address, Account user, Handlers handlers)
        : loop_(loop), address_(std::move(address)), user_(std::move(user)), handlers_(std::move(handlers)) {}

    /// Starts a wait if it can, and returns whether one is under way. Call it at each poll of an empty queue.
    bool wait_for(const std::string& key);
    void remove(const std::string& key) { waiters_.erase(key); }
    /// Closes all connections. A server that has refused is then asked again.
    void clear();

private:
    struct Waiter {
        std::unique_ptr<RedisConnection> connection;
        bool is_waiting = false;
        Seconds began = long_ago;
        Seconds not_before = long_ago;
    };

    void begin_wait(const std::string& key);
    void wait_ended(const std::string& key, const redisReply& reply);

    os::Loop& loop_;
    RedisAddress address_;
    Account user_;
    Handlers handlers_;
    std::map<std::string, Waiter> waiters_;
    Seconds refused_at_ = long_ago;
};

} // namespace drover::queues
