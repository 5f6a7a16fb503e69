#pragma once

#include "queues/redis/depth.hpp"
#include "queues/redis/reservations.hpp"
#include "queues/redis/search.hpp"

namespace drover::queues {

/// One Redis server that the master speaks to itself.
class RedisClient final : public Client {
public:
    RedisClient(os::Loop& loop, const RedisAddress& address, const Account& user, const Handlers& handlers)
        : connection_(loop, address, user,
                      {[this, up = handlers.up] {
                           reservations_.connection_up();
                           depth_.connection_up();
                           search_.connection_up();
                           up();
                       },
                       [this, down = handlers.down](const std::string& why) {
                           depth_.connection_down();
                           down(why);
                       }}),
          depth_(loop, connection_, address, user, handlers),
          search_(loop, connection_, address, user, handlers.found),
          reservations_(connection_, handlers.reservation_refused) {}

    void watch(const Interest& interest) override {
        depth_.watch(interest.keys, interest.poll);
        std::set<std::string> prefixes;
        for (const auto& [prefix, pattern] : interest.patterns)
            prefixes.insert(prefix + pattern.substr(0, pattern.find('*')));
        search_.look_for(prefixes, interest.poll);
    }
    void add(const std::string& key) override { depth_.add(key); }
    void remove(const std::string& key) override { depth_.remove(key); }
    void recheck(const std::string& key) override { depth_.recheck(key); }
    [[nodiscard]] bool is_tracking() const override { return depth_.is_tracking(); }
    [[nodiscard]] std::string search_error() const override { return search_.error(); }

    [[nodiscard]] bool can_renew() const override { return !connection_.is_backed_up(); }
    void renew(const std::string& key, const std::string& ticket, Seconds retry_after,
               std::function<bool()> /*wanted*/) override {
        reservations_.renew(key, ticket, retry_after);
    }
    [[nodiscard]] bool can_hand_back(std::size_t size) const override { return reservations_.has_room(size); }
    void hand_back(HandBack job) override { reservations_.hand_back(std::move(job)); }
    [[nodiscard]] bool is_handing_back() const override { return reservations_.has_pending(); }

    [[nodiscard]] const std::string& tls_error() const { return connection_.tls_error(); }
    /// Only while it is down.
    std::list<HandBack> take_hand_backs() { return reservations_.take_pending(); }

private:
    RedisConnection connection_;
    RedisDepth depth_;
    RedisSearch search_;
    RedisReservations reservations_;
};

} // namespace drover::queues
