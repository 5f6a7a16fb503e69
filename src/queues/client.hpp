#pragma once

#include <functional>
#include <set>
#include <vector>

#include "policy/scaling/depth.hpp"

namespace drover::queues {

/// A job whose worker has died.
struct HandBack {
    std::string key;    ///< The queue's.
    std::string ticket; ///< Names the reservation. On Redis it is the reserved payload.
    Seconds backoff = 0;
    std::string crash;                 ///< The cause, if this counts towards max_crashes.
    std::function<void()> on_returned; ///< Not called if the reservation had ended.
};

/// A client holds no more than this many bytes of hand-backs, or one.
constexpr std::size_t hand_back_limit = 32 << 20;

/// What a client is to read.
struct Interest {
    std::set<std::string> keys;
    std::set<std::pair<std::string, std::string>> patterns; ///< Each after its key prefix.
    Seconds poll = 0;
};

/// The way to a broker: Redis itself, or the probe. It keeps trying for ever, and never blocks.
class Client {
public:
    struct Handlers {
        std::function<void()> up;
        std::function<void(const std::string& why)> down;
        /// A job has probably arrived in this empty queue. Returns whether a worker has been woken for it.
        std::function<bool(const std::string& key)> announced;
        std::function<void(const std::string& key)> asked;
        /// The patterns of the classes that a reading of this key is to set aside.
        std::function<std::vector<std::string>(const std::string& key)> blocked_classes;
        std::function<void(const std::string& key, const policy::DepthReading&)> read;
        /// For this key alone, as for a wrong type or an ACL.
        std::function<void(const std::string& key, const std::string& why)> refused;
        /// The key may be a queue's, and may match a pattern.
        std::function<void(const std::string& key)> found;
        /// The broker has answered a renewal or a hand-back. Only a probe tells this.
        std::function<void()> reservation_answered;
        /// A renewal or a hand-back is refused, though depth may be readable.
        std::function<void(const std::string& why)> reservation_refused;
        /// Renewals are to be repeated now, though the broker has not answered yet.
        std::function<void()> renewals_lost;
    };

    Client() = default;
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client() = default;

    /// Each key is read soon, even one that was watched before.
    virtual void watch(const Interest& interest) = 0;
    virtual void add(const std::string& key) = 0;
    virtual void remove(const std::string& key) = 0;
    /// Reads a queue again without the usual gap, if its last reading found jobs.
    virtual void recheck(const std::string& key) = 0;
    [[nodiscard]] virtual bool is_tracking() const = 0;
    /// Why patterns find no queue, if they cannot.
    [[nodiscard]] virtual std::string search_error() const = 0;

    [[nodiscard]] virtual bool can_renew() const = 0;
    /// One that is lost is followed by `up` or `renewals_lost`, so repeat it then. `wanted` turns false once
    /// the job has ended.
    virtual void renew(const std::string& key, const std::string& ticket, Seconds retry_after,
                       std::function<bool()> wanted) = 0;
    [[nodiscard]] virtual bool can_hand_back(std::size_t ticket_size) const = 0;
    /// Kept until the broker has answered.
    virtual void hand_back(HandBack job) = 0;
    [[nodiscard]] virtual bool is_handing_back() const = 0;
};

} // namespace drover::queues
