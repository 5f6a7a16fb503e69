#pragma once

#include <set>

#include "queues/redis/connection.hpp"

namespace drover::queues {

/// Finds the keys of queues as they appear. A slow SCAN is the source of truth; where the server allows
/// client tracking, it also announces each new key at once.
class RedisSearch {
public:
    RedisSearch(os::Loop& loop, RedisConnection& connection, RedisAddress address, Account user,
                std::function<void(const std::string& key)> found);

    /// Looks for keys that start with any of `prefixes`.
    void look_for(const std::set<std::string>& prefixes, Seconds poll);
    void connection_up();
    [[nodiscard]] const std::string& error() const { return error_; }

private:
    void scan();
    void on_scan_reply(const redisReply& reply);
    [[nodiscard]] double rest_factor() const;
    void subscribe();
    void start_tracking(const redisReply& client_id);
    void on_invalidation(const redisReply& message);
    void report(const redisReply& keys);

    os::Loop& loop_;
    RedisConnection& connection_;
    RedisAddress address_;
    Account user_;
    std::function<void(const std::string&)> found_;
    os::Timer next_scan_;
    std::unique_ptr<RedisConnection> subscriber_;
    std::vector<std::string> prefixes_; ///< None starts with another, which Redis would refuse.
    Seconds poll_ = 0;
    std::string cursor_ = "0"; ///< Empty: start a new round, whatever cursor a pending SCAN returns.
    Seconds asked_at_ = 0;
    Seconds last_ping_ = 0;
    int fast_rounds_ = 0; ///< Rounds of SCAN still to run at speed, because keys may have been missed.
    bool scanning_ = false;
    bool tracking_ = false; ///< Whether the server announces changed keys to `subscriber_`.
    bool tracking_refused_ = false;
    std::string error_;
};

} // namespace drover::queues
