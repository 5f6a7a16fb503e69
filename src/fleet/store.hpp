#pragma once

// What the masters of a fleet keep in Redis. Every time in it is Redis's own, in milliseconds.

#include <map>
#include <optional>

#include "policy/fleet/bids.hpp"
#include "policy/fleet/membership.hpp"
#include "policy/schedule/minutes.hpp"
#include "queues/redis/connection.hpp"

namespace drover {
class Archive;
}

namespace drover::policy {
/// In Redis, in the state directory and in a handover, a pause is one number: twice its time, plus 1 for a
/// pause and 0 for a resume. A script can then tell the later of two by comparing them.
void serialize(Archive& archive, FleetPause& pause);
/// For the state directory and a handover.
void serialize(Archive& archive, FleetHold& hold);
} // namespace drover::policy

namespace drover::fleet {

/// What one master asks of the others; see Questions.
struct Question {
    std::string id;
    std::string text;
};

/// What Redis answers to a beat.
struct Beat {
    std::int64_t now = 0;
    int hosts = 1;
    std::int64_t restart = 0; ///< When the last restart was ordered.
    policy::FleetPauses pauses;
    std::vector<policy::FleetHold> holds;
    std::vector<int> granted; ///< For each bid.
    std::vector<Question> questions;
    int silent_hosts = 0; ///< Those without a beat for a lease's life, while Redis still lists them.
};

/// One master of the fleet.
struct Peer {
    std::string id;
    Seconds silent_for = 0;
    std::string summary; ///< Whoever can write to Redis has written it.
};

/// What Redis answers to a host that asks to run a minute of the schedule.
struct MinuteClaim {
    bool is_granted = false;
    std::int64_t previous = 0; ///< The last minute that was claimed before.
    std::string host;          ///< The one that has the minute.
    std::string tasks; ///< As the last host has saved them. Whoever can write to Redis has written it.
};

/// Each callback is given nothing if Redis refuses, and is never called if the connection drops.
class Store {
public:
    using OnOrdered = std::function<void(std::optional<std::int64_t>)>;

    /// `prefix` starts every key.
    Store(queues::RedisConnection& connection, const std::string& prefix, const std::string& app)
        : connection_(connection), prefix_(prefix + "drover:1:" + app + ":") {}

    /// One atomic step. An empty summary leaves the fleet. The orders that this host knows are put back, if
    /// lost.
    void beat(const std::string& id, const std::string& summary, const policy::Membership& membership,
              const std::vector<policy::Bid>& bids, std::function<void(std::optional<Beat>)> done);
    void peers(std::function<void(std::optional<std::vector<Peer>>)> done);
    /// These three give the order's time, which is later than `after` and than any earlier order's.
    void order_restart(std::int64_t after, OnOrdered done);
    void order_pause(const std::string& name, bool paused, std::int64_t after, OnOrdered done);
    /// A `length` of 0 ends the targets' pauses.
    void order_hold(const std::vector<policy::HoldTarget>& targets, std::int64_t length, std::int64_t after,
                    OnOrdered done);

    void ask(const Question& question, std::function<void()> on_refused);
    void withdraw(const std::string& question);
    void answer(const std::string& question, const std::string& text);
    /// Some of those that have come.
    void take_answers(const std::string& question, std::function<void(std::vector<std::string>)> done);

    /// `record` is this host's own, in case Redis has lost some of its.
    void claim_minute(const std::string& id, const std::string& host, std::int64_t minute,
                      const policy::MinuteRecord& record,
                      std::function<void(std::optional<MinuteClaim>)> done);
    /// This host has not run the minutes after `previous`, so another may.
    void give_back_minute(const std::string& id, std::int64_t minute, std::int64_t previous);
    /// Does nothing unless this host has claimed the last minute.
    void save_tasks(const std::string& id, const std::string& tasks);

    /// Why the last refusal was made.
    [[nodiscard]] const std::string& error() const { return error_; }

private:
    void run(const char* script, const std::vector<std::string>& keys,
             const std::vector<std::string>& arguments, std::size_t least_elements,
             const std::function<void(const redisReply*)>& done);

    queues::RedisConnection& connection_;
    std::string prefix_;
    bool is_clustered_ = false; ///< Behind one address. Keys then share a hash tag.
    std::string error_;
};

} // namespace drover::fleet
