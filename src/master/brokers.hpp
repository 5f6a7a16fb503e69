#pragma once

#include <map>
#include <memory>

#include "master/context.hpp"
#include "queues/redis_depth.hpp"
#include "queues/redis_reservations.hpp"

namespace drover::master {

/// An app's name and a pool's. Pools come and go, so they are looked up each time.
using PoolName = std::pair<std::string, std::string>;

/// One Redis server, shared by the pools and workers of one user that name it alike.
class Link {
public:
    Link(Context& context, const queues::RedisAddress& address, const Account& user);

    /// For each key, the pools that serve it and their name for it.
    using Watchers = std::multimap<std::string, std::pair<PoolName, std::string>>;
    void watch(Watchers watchers);

    queues::RedisDepth& depth() { return depth_; }
    queues::RedisReservations& reservations() { return reservations_; }
    /// Empty unless it is down.
    [[nodiscard]] const std::string& error() const { return error_; }
    /// Why the server will not tell this pool's depth, though it is up; else empty.
    [[nodiscard]] std::string refusal(const PoolName& pool) const;
    [[nodiscard]] Seconds down_for(Seconds now) const { return error_.empty() ? 0 : now - down_since_; }
    [[nodiscard]] int connections() const { return connections_; }

private:
    template <class Visit>
    void each_watcher(const std::string& key, Visit visit);
    void up();
    void down(const std::string& why);
    void record(const std::string& key, std::int64_t waiting);
    void refused(const std::string& key, const std::string& why);
    void recovered();

    Context& context_;
    std::string label_;
    queues::RedisConnection connection_;
    queues::RedisDepth depth_;
    queues::RedisReservations reservations_;
    Watchers watchers_;
    std::map<PoolName, std::pair<std::string, std::string>> refusals_; ///< One key of the pool, and why.
    std::string error_;
    Seconds down_since_ = 0;
    int connections_ = 0;
};

/// Where each pool's queues are, as its workers have reported, and the links that watch them.
class Brokers {
public:
    struct Known {
        queues::Broker broker;
        std::string configured; ///< The pool's `connection` when this was learnt.
    };

    explicit Brokers(Context& context) : context_(context) {}

    /// Null for a broker that the master cannot read itself.
    std::shared_ptr<Link> link_for(const queues::Broker& broker, const Account& user);
    /// Only what a worker of the current generation says counts.
    void learn(policy::Post post, const queues::Broker& broker);
    void restore(std::map<PoolName, Known> known);
    /// Follows a change of pools or their queues.
    void rewatch();
    /// A report and a reading can cross, so a count that has reached zero without a reading is read again.
    void confirm_empty(policy::Post post, const std::string& queue);
    void drop_unused(Seconds now);

    /// Whether a job is on its way back to a server that may still take it.
    [[nodiscard]] bool is_handing_back(Seconds now, Seconds patience) const;
    [[nodiscard]] const std::map<PoolName, Known>& known() const { return known_; }
    [[nodiscard]] Link* link_of(const PoolName& pool) const;

private:
    Context& context_;
    std::map<std::pair<queues::RedisAddress, uid_t>, std::shared_ptr<Link>> links_;
    std::map<PoolName, Known> known_;
    std::map<PoolName, std::shared_ptr<Link>> watching_;
};

} // namespace drover::master
