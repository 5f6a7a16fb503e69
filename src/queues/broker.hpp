#pragma once

#include <map>
#include <memory>

#include "bridge/queue_connection.hpp"
#include "os/ticker.hpp"
#include "policy/workers/orders.hpp"
#include "queues/client.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::queues {

/// Carries out orders to wake workers, without waiting for a tick.
using WakeWorkers = std::function<void(const std::vector<policy::Order>&)>;

/// One broker as the master sees it. It passes what its client reads on to the pools that serve those queues,
/// and is the one place where a client's errors are handled and worded.
class Broker {
public:
    using OpenClient = std::function<std::unique_ptr<Client>(const Client::Handlers&)>;

    /// `label` names it in errors.
    Broker(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker, WakeWorkers wake,
           std::string label, const OpenClient& open);

    /// Each pool comes with its connection to this broker.
    void watch(const std::map<PoolId, bridge::QueueConnection>& pools);
    /// Lets go of found queues that have long been empty.
    void review(Seconds now);

    Client& client() { return *client_; }
    [[nodiscard]] const Client& client() const { return *client_; }
    /// Empty if all is well for this pool.
    [[nodiscard]] std::string problem(const PoolId& pool) const;
    [[nodiscard]] Seconds down_for(Seconds now) const { return is_down() ? now - down_since_ : 0; }
    /// How often the client has connected so far.
    [[nodiscard]] int connections() const { return connections_; }

private:
    /// A pool that wants the depth of one key.
    struct Watcher {
        PoolId pool;
        std::string queue;
        bool by_pattern = false;
    };
    struct UnreadableKey {
        std::string key;
        std::string error;
    };

    [[nodiscard]] bool is_down() const { return !error_.empty(); }
    [[nodiscard]] Client::Handlers handlers();
    template <class Visit>
    void each_watcher(const std::string& key, Visit visit);

    void repeat_renewals();
    void connected();
    void disconnected(const std::string& why);
    void lose_all_depths();
    void recover_if_down();
    bool job_announced(const std::string& key);
    std::vector<std::string> blocked_classes(const std::string& key);
    void depth_read(const std::string& key, const policy::DepthReading& reading);
    void depth_refused(const std::string& key, const std::string& why);
    void reservation_answered();
    void reservation_refused(const std::string& why);

    void key_found(const std::string& key);
    bool add_pattern_watchers(const std::string& key);
    void serve_without_depth(const std::string& key);
    bool has_lane(const std::string& key);
    void forget_found(const std::string& key);

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    WakeWorkers wake_;
    std::string label_;
    std::unique_ptr<Client> client_;
    std::vector<PoolId> pools_;
    std::multimap<std::string, Watcher> watchers_;      ///< By key.
    std::map<PoolId, std::string> pools_with_patterns_; ///< With their key prefix.
    std::map<std::string, Seconds> found_; ///< The keys that patterns took in, and when each last held a job.
    std::map<PoolId, UnreadableKey> unreadable_; ///< The first such key of each pool.
    std::string error_;
    Seconds down_since_ = 0;
    std::string reservation_error_;
    Seconds reservation_refused_at_ = long_ago;
    Seconds reviewed_at_ = long_ago;
    int connections_ = 0;
};

} // namespace drover::queues
