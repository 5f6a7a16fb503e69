#pragma once

#include "fleet/reports.hpp"
#include "os/paths/state_files.hpp"
#include "queues/brokers.hpp"

namespace drover::fleet {

/// The Redis, and the prefix of the keys in it, through which an app's masters find each other.
struct Location {
    RedisAddress redis; ///< Without a host while it is not known.
    std::string prefix;

    bool operator==(const Location&) const = default;
};

/// This master's part in one app's fleet. Once a second it sends Redis a beat, with its bids and a summary of
/// itself, and gets back its leases and the fleet's orders.
class Member {
public:
    /// Its part of an upgrade's handover.
    struct Saved {
        std::string id; ///< New for each master, since hosts may share a name.
        Location location;
        policy::Membership membership;
    };

    /// Without `saved`, it joins as a new member.
    Member(policy::Ref<policy::Host> host, policy::Ref<policy::App> app, const queues::Brokers& brokers,
           telemetry::EventLog& events, os::Ticker& ticker, os::Loop& loop, const os::StateFiles& state_files,
           const std::optional<Saved>& saved);

    void before_plan(Seconds now);
    void after_plan(Seconds now);
    /// Call again and again, once all workers are gone. True when the fleet knows, or cannot be told.
    bool leave();

    /// This host has given an order, at this time by Redis's clock.
    void own_pause_ordered() { beat_now(); }
    void own_restart_ordered(std::int64_t order, const policy::Result& own_result);

    /// Those that the last beat has brought, once.
    std::vector<Question> take_questions() { return std::exchange(questions_, {}); }

    /// Null while Redis cannot be used.
    Store* store();
    [[nodiscard]] const std::string& id() const { return id_; }
    [[nodiscard]] const Location& location() const { return location_; }
    [[nodiscard]] const policy::Membership& membership() const { return membership_; }
    [[nodiscard]] const std::string& problem() const { return problem_; }
    [[nodiscard]] const SilentHosts& silent_hosts() const { return silent_hosts_; }
    /// Rises whenever requests that were under way have been lost.
    [[nodiscard]] int losses() const { return losses_; }
    [[nodiscard]] std::string host_name() const;

    [[nodiscard]] Saved save() const { return {id_, location_, membership_}; }

private:
    void load_pauses();
    void save_pauses();

    void find_redis(Seconds now);
    [[nodiscard]] std::vector<Location> candidate_locations() const;
    void connect();
    void wait_for_location(Seconds now);

    void beat_now();
    void beat(Seconds now);
    void answered(const std::vector<policy::Bid>& bids, const Beat& beat, Seconds sent);
    void look_for_silent_hosts(const Beat& beat);
    void lost(const std::string& why);
    void redis_failed(const std::string& why);

    policy::Ref<policy::Host> host_;
    policy::Ref<policy::App> app_;
    const queues::Brokers& brokers_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Loop& loop_;
    std::string pauses_file_;

    std::string id_;
    Location location_;
    policy::Membership membership_;
    std::unique_ptr<queues::RedisConnection> connection_;
    std::unique_ptr<Store> store_;
    policy::SentBids sent_bids_;
    std::vector<Question> questions_;
    SilentHosts silent_hosts_;
    std::string problem_;
    Seconds sent_at_ = long_ago;
    std::optional<Seconds> first_connection_known_at_;
    int losses_ = 0;
    bool in_flight_ = false;
    bool has_left_ = false;
};

} // namespace drover::fleet
