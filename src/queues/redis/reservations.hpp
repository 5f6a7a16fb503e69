#pragma once

#include <list>
#include <utility>

#include "queues/client.hpp"
#include "queues/redis/connection.hpp"

namespace drover::queues {

/// Both operations name the reservation by its exact payload, which holds the attempt's number. So neither
/// can touch one that has ended or passed to another worker.
class RedisReservations {
public:
    RedisReservations(RedisConnection& connection, std::function<void(const std::string& why)> refused)
        : connection_(connection), refused_(std::move(refused)) {}

    /// One that may yet succeed takes the connection with it, so repeat it on the next.
    void renew(const std::string& key, const std::string& payload, Seconds retry_after);
    void hand_back(HandBack job);
    void connection_up();
    [[nodiscard]] bool has_room(std::size_t size) const {
        return pending_.empty() || pending_size_ + size <= hand_back_limit;
    }
    [[nodiscard]] bool has_pending() const { return !pending_.empty(); }
    /// Only while the connection is down, since a command under way refers to its entry.
    std::list<HandBack> take_pending() {
        pending_size_ = 0;
        return std::exchange(pending_, {});
    }

private:
    /// True if the connection has been dropped for it.
    bool handle_error(const redisReply& reply);
    void send(std::list<HandBack>::iterator job);

    RedisConnection& connection_;
    std::function<void(const std::string&)> refused_;
    std::list<HandBack> pending_;
    std::size_t pending_size_ = 0;
};

} // namespace drover::queues
