#pragma once

#include "bridge/channel_registry.hpp"
#include "os/processes/reaper.hpp"
#include "policy/alerts.hpp"
#include "queues/broker.hpp"

namespace drover::queues {

/// Where each pool's queues are, as its workers have reported, and the brokers that hold them.
class Brokers {
public:
    struct KnownConnection {
        bridge::QueueConnection connection;
        std::string configured; ///< The pool's `connection` when this was learnt.
        int generation = 0;
    };
    using KnownConnections = std::map<PoolId, KnownConnection>;

    /// Its part of an upgrade's handover.
    struct Saved {
        KnownConnections known;
    };

    /// The last three are for starting probes; `bridge_script` is the bridge's main.php.
    Brokers(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker, WakeWorkers wake,
            os::Reaper& reaper, bridge::ChannelRegistry& channels, std::string bridge_script);

    /// The broker that holds a worker's reservations; null if the worker has not told. A probe runs that
    /// worker's own release, with its settings.
    std::shared_ptr<Broker> broker_for(policy::WorkerRef worker, const bridge::QueueConnection& connection,
                                       const std::string& release, const Account& user);
    /// Only what a worker of the current generation says counts.
    void learn(policy::WorkerRef worker, const bridge::QueueConnection& connection);
    /// Follows a change of pools or their queues.
    void rewatch();
    /// A worker's report and a reading can cross, so a count that has reached zero without a reading is read
    /// again.
    void confirm_empty(policy::PoolRef pool, const std::string& queue);
    /// Drops the brokers and found queues that nobody needs any more.
    void review(Seconds now);
    /// Once all workers are gone.
    void close();

    /// Whether a job is on its way back to a broker that has been down for less than `patience`.
    [[nodiscard]] bool is_handing_back(Seconds now, Seconds patience) const;
    [[nodiscard]] const KnownConnections& known() const { return known_; }
    /// The one whose depth this pool gets; null if none is known yet.
    [[nodiscard]] const Broker* watched_by(const PoolId& pool) const;
    [[nodiscard]] policy::Outage outage_of(const PoolId& pool) const;

    [[nodiscard]] Saved save() const { return {known_}; }
    void restore(const Saved& saved);

private:
    /// Redis is shared by address and user. A probe is shared by generation and all that it is started with,
    /// and so is Redis with TLS, which may need one.
    using Identity = std::tuple<RedisAddress, uid_t, int, std::vector<std::string>>;

    std::shared_ptr<Broker> open(policy::PoolRef pool, const bridge::QueueConnection& connection,
                                 int generation, const config::Launch& launch);
    std::shared_ptr<Broker> open_once(const Identity& identity, const std::string& label,
                                      const Broker::OpenClient& open_client);
    void forget_outdated_connections();

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    WakeWorkers wake_;
    os::Reaper& reaper_;
    bridge::ChannelRegistry& channels_;
    std::string bridge_script_;
    std::map<Identity, std::shared_ptr<Broker>> brokers_;
    KnownConnections known_;
    std::map<PoolId, std::shared_ptr<Broker>> watched_;
};

} // namespace drover::queues
