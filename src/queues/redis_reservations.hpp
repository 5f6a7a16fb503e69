#pragma once

#include <list>

#include "queues/redis_connection.hpp"

namespace drover::queues {

/// A job whose worker has died.
struct HandBack {
    std::string key; ///< The queue's.
    std::string payload;
    Seconds backoff = 0;
    std::string crash;                 ///< The cause, if this counts towards max_crashes.
    std::function<void()> on_returned; ///< Not called if the reservation had ended.
};

/// Both operations name the reservation by its exact payload, which holds the attempt's number. So neither
/// can touch one that has ended or passed to another worker.
class RedisReservations {
public:
    explicit RedisReservations(RedisConnection& connection) : connection_(connection) {}

    [[nodiscard]] bool can_renew() const { return !connection_.is_backed_up(); }
    /// One that may yet succeed takes the connection with it, so repeat it on the next.
    void renew(const std::string& key, const std::string& payload, Seconds retry_after);
    /// Kept until Redis has answered. Past a limit, in an outage, jobs are left to `retry_after`.
    void hand_back(HandBack job);
    void connection_up();
    [[nodiscard]] bool has_pending() const { return !pending_.empty(); }

private:
    void send(std::list<HandBack>::iterator job);

    RedisConnection& connection_;
    std::list<HandBack> pending_;
    std::size_t pending_size_ = 0;
};

} // namespace drover::queues
