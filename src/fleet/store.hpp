#pragma once

// What the masters of a fleet keep in Redis. Every time in it is Redis's own, in milliseconds.

#include <map>
#include <optional>

#include "queues/redis/connection.hpp"

namespace drover::queues {

/// By pool, or by `*` for the whole app: twice the time of the last pause or resume, plus 1 for a pause. The
/// higher value wins, so every master can put back what Redis has lost.
using FleetPauses = std::map<std::string, std::int64_t>;

/// A request for part of something that the fleet shares.
struct Bid {
    std::string name;
    std::int64_t limit = 0;
    int keep = 0; ///< In use, or about to be. It counts against other hosts even past the limit.
    int want = 0;
    bool is_lease = true; ///< Else a share of the demand, which lapses sooner and bounds no job.
};

struct Beat {
    std::int64_t now = 0;
    int hosts = 1;
    std::int64_t restart = 0; ///< When the last restart was ordered.
    FleetPauses pauses;
    std::vector<int> granted; ///< For each bid.
};

struct Peer {
    std::string id;
    Seconds silent_for = 0;
    std::string summary; ///< Whoever can write to Redis has written it.
};

/// Each callback is given nothing if Redis refuses, and is never called if the connection drops.
class FleetStore {
public:
    static constexpr Seconds lease_life = 10;

    /// `prefix` starts every key.
    FleetStore(RedisConnection& connection, const std::string& prefix, const std::string& app)
        : connection_(connection), prefix_(prefix + "drover:1:" + app + ":") {}

    /// One atomic step. An empty summary leaves the fleet. The orders that this host knows are put back, if
    /// lost.
    void beat(const std::string& id, const std::string& summary, const FleetPauses& pauses,
              std::int64_t restart, const std::vector<Bid>& bids,
              std::function<void(std::optional<Beat>)> done);
    void peers(std::function<void(std::optional<std::vector<Peer>>)> done);
    /// These two give the order's time, which is later than `after` and than any earlier order's.
    void order_restart(std::int64_t after, std::function<void(std::optional<std::int64_t>)> done);
    void order_pause(const std::string& name, bool paused, std::int64_t after,
                     std::function<void(std::optional<std::int64_t>)> done);

    /// Why the last refusal was made.
    [[nodiscard]] const std::string& error() const { return error_; }

private:
    void run(const char* script, const std::vector<std::string>& keys,
             const std::vector<std::string>& arguments, std::size_t least_elements,
             const std::function<void(const redisReply*)>& done);

    RedisConnection& connection_;
    std::string prefix_;
    bool is_clustered_ = false; ///< Behind one address. Keys then share a hash tag.
    std::string error_;
};

} // namespace drover::queues
