#pragma once

#include "fleet/store.hpp"
#include "queues/brokers.hpp"

namespace drover::master {

/// What is known of one app's fleet, as plain data that an upgrade carries over.
struct FleetFacts {
    std::string id = make_token(); ///< New for each master, since hosts may share a name.
    queues::RedisAddress address;
    std::string prefix;
    queues::FleetPauses pauses;
    bool awaited = true;
    Seconds joined_at = 0;
    Seconds heard_at = long_ago; ///< When the last beat that was answered had been sent.
    std::int64_t restart_seen = 0;
    int restart_generation = 0; ///< The deploy for it, while that is under way.
    std::int64_t restart_done = 0;
    int restart_status = 0;
    std::string restart_text;
};

/// This master's part in one app's fleet: its beat, its leases, and the orders that it follows.
class FleetMember {
public:
    FleetMember(Context& context, const Brokers& brokers, policy::App& app, FleetFacts given);

    /// Call before each plan, and after it.
    void prepare(Seconds now);
    void review(Seconds now);
    /// Once all workers are gone. True when the fleet knows, or cannot be told.
    bool leave();

    /// Null while Redis cannot be used.
    queues::FleetStore* store() {
        return problem_.empty() && connection_ && connection_->is_up() ? &*store_ : nullptr;
    }
    [[nodiscard]] const std::string& problem() const { return problem_; }
    /// Rises whenever requests that were under way have been lost.
    [[nodiscard]] int losses() const { return losses_; }
    [[nodiscard]] std::int64_t last_pause() const;
    [[nodiscard]] std::string host_name() const;
    void beat_now();

    FleetFacts facts;

private:
    template <class Visit>
    void each_lease(Visit visit);
    void find_redis(Seconds now);
    void beat(Seconds now);
    void answered(const std::vector<queues::Bid>& bids, const queues::Beat& beat, Seconds sent);
    void follow_orders(const queues::Beat& beat);
    void lost(const std::string& why);
    [[nodiscard]] std::string summary() const;
    [[nodiscard]] std::string pauses_file() const;

    Context& context_;
    const Brokers& brokers_;
    policy::App& app_;
    std::optional<queues::RedisConnection> connection_;
    std::optional<queues::FleetStore> store_;
    std::map<std::string, queues::Bid> last_bids_;
    std::string problem_;
    Seconds sent_at_ = long_ago;
    Seconds first_broker_at_ = 0;
    int losses_ = 0;
    bool in_flight_ = false;
    bool has_booted_for_redis_ = false;
    bool left_ = false;
};

} // namespace drover::master
