#pragma once

#include <map>
#include <set>

#include "queues/client.hpp"
#include "queues/redis/waiters.hpp"

namespace drover::queues {

/// Reads how many jobs wait in each watched queue. Polling is the source of truth; where the server allows
/// client tracking, a changed key is also read at once, and polls can be rare. So they can on an idle server
/// with TLS, whose host may bill each request, while RedisWaiters listen for new jobs.
class RedisDepth {
public:
    RedisDepth(os::Loop& loop, RedisConnection& connection, RedisAddress address, Account user,
               Client::Handlers handlers);

    void watch(const std::set<std::string>& keys, Seconds poll);
    void add(const std::string& key);
    void remove(const std::string& key);
    void recheck(const std::string& key);
    void connection_up();
    void connection_down();
    [[nodiscard]] bool is_tracking() const { return tracking_; }

private:
    struct Queue {
        std::int64_t waiting = 0;
        bool has_held_jobs = false;
        bool alone = false;   ///< Its batch was refused, so it is read by itself.
        Seconds next_due = 0; ///< In Unix seconds: when a delayed job comes due or a reservation expires.
    };

    void refresh(const std::string& key, bool is_list = true);
    void subscribe();
    void start_tracking(long long subscriber);
    void stop_tracking(bool for_good);
    void invalidated(const redisReply& message);
    void job_pushed(const std::string& key);
    void poll();
    bool wait_for_jobs();
    void schedule_read();
    void read_changed();
    void record(const std::vector<std::string>& keys, const redisReply& reply);
    void refresh_due();

    os::Loop& loop_;
    RedisConnection& connection_;
    RedisAddress address_;
    Account user_;
    Client::Handlers handlers_;
    std::unique_ptr<RedisConnection> subscriber_;
    RedisWaiters waiters_;
    os::Timer poll_;
    os::Timer read_;
    os::Timer due_;
    std::map<std::string, Queue> queues_;
    std::set<std::string> changed_;
    bool has_new_work_ = false; ///< One of the changed queues was empty.
    int reads_under_way_ = 0;
    Seconds untracked_poll_ = 0.1;
    Seconds last_read_ = long_ago;
    Seconds next_read_ = long_ago; ///< No change is read before this.
    Seconds last_work_ = long_ago; ///< When a job was last seen waiting.
    Seconds last_ping_ = long_ago;
    Seconds last_role_ = long_ago;
    bool tracking_ = false;
    bool tracking_refused_ = false;
    bool role_refused_ = false;
};

} // namespace drover::queues
