#include "queues/brokers.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "os/clock.hpp"
#include "policy/configure.hpp"
#include "policy/workers/hand_back.hpp"
#include "queues/probe/probe_client.hpp"
#include "queues/redis/redis_client.hpp"
#include "queues/tls_client.hpp"

namespace drover::queues {

Brokers::Brokers(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
                 WakeWorkers wake, os::Reaper& reaper, bridge::ChannelRegistry& channels,
                 std::string bridge_script)
    : host_(host), events_(events), ticker_(ticker), wake_(std::move(wake)), reaper_(reaper),
      channels_(channels), bridge_script_(std::move(bridge_script)) {}

std::shared_ptr<Broker> Brokers::open(policy::PoolRef pool, const bridge::QueueConnection& connection,
                                      int generation, const config::Launch& launch) {
    const auto redis_label = "Redis at " + connection.redis.label();
    if (!connection.may_need_probe()) {
        const auto open_redis = [&](const Client::Handlers& handlers) {
            return std::make_unique<RedisClient>(reaper_.loop(), connection.redis, launch.user, handlers);
        };
        return open_once({connection.redis, launch.user.uid, 0, {}}, redis_label, open_redis);
    }
    const config::App& app = pool.app->config;
    // An option such as --env changes what the connection is.
    auto arguments = pool.pool->config.work.args;
    arguments.insert(arguments.begin(), connection.name);
    auto started_with = arguments;
    started_with.insert(started_with.end(), {app.name, launch.directory});
    const ProbePlan plan{app.name, launch, bridge_script_, arguments, app.boot_timeout};
    const auto open_probe = [this, plan](const Client::Handlers& handlers) {
        return std::make_unique<ProbeClient>(*host_, events_, reaper_, channels_, plan, handlers);
    };
    if (!connection.is_single_redis())
        return open_once({{}, launch.user.uid, generation, started_with},
                         fmt::format("the connection `{}` of {}", connection.name, app.name), open_probe);
    const auto tls_label = fmt::format("{} (`{}` of {})", redis_label, connection.name, app.name);
    const auto open_tls = [&](const Client::Handlers& handlers) {
        return std::make_unique<TlsClient>(reaper_.loop(), events_, tls_label, connection, launch.user,
                                           open_probe, handlers);
    };
    started_with.push_back(connection.key_prefix);
    return open_once({connection.redis, launch.user.uid, generation, started_with}, tls_label, open_tls);
}

std::shared_ptr<Broker> Brokers::open_once(const Identity& identity, const std::string& label,
                                           const Broker::OpenClient& open_client) {
    if (!brokers_.contains(identity))
        brokers_.emplace(identity,
                         std::make_shared<Broker>(host_, events_, ticker_, wake_, label, open_client));
    return brokers_.at(identity);
}

std::shared_ptr<Broker> Brokers::broker_for(policy::WorkerRef worker,
                                            const bridge::QueueConnection& connection,
                                            const std::string& release, const Account& user) {
    if (connection.name.empty() && !connection.is_single_redis())
        return nullptr;
    return open(worker.pool_ref(), connection, worker.worker->generation,
                policy::launch_like(*host_, worker, release, user));
}

void Brokers::learn(policy::WorkerRef ref, const bridge::QueueConnection& connection) {
    const int generation = ref.app->current.id;
    if (ref.worker->generation != generation || ref.worker->revision != ref.pool->revision ||
        ref.pool->removed)
        return;
    const PoolId id = ref.pool_ref().id();
    // A probe runs the app's code, so each generation needs its own, even for the same connection.
    const auto before = known_.find(id);
    if (before != known_.end() && before->second.connection == connection &&
        (!connection.may_need_probe() || before->second.generation == generation))
        return;
    known_[id] = {connection, ref.pool->config.work.connection, generation};
    policy::connection_resolved(ref.pool_ref(), connection.name, connection.queue_place(),
                                connection.default_queue);
    rewatch();
    ticker_.tick_now();
}

void Brokers::restore(const Saved& saved) {
    known_ = saved.known;
    rewatch();
}

void Brokers::forget_outdated_connections() {
    for (auto entry = known_.begin(); entry != known_.end();) {
        const auto ref = policy::find_pool(host_, entry->first);
        if (ref && !ref.pool->removed && ref.pool->config.work.connection == entry->second.configured) {
            ++entry;
            continue;
        }
        if (ref)
            policy::connection_changed(ref.pool);
        entry = known_.erase(entry);
    }
}

void Brokers::rewatch() {
    forget_outdated_connections();
    watched_.clear();
    std::map<const Broker*, std::map<PoolId, bridge::QueueConnection>> pools;
    for (const auto& [id, known] : known_) {
        const auto ref = policy::find_pool(host_, id);
        const auto& current = ref.app->current;
        const auto broker = open(ref, known.connection, current.id, current.launch);
        watched_[id] = broker;
        pools[broker.get()][id] = known.connection;
    }
    for (auto& [identity, broker] : brokers_)
        broker->watch(pools[broker.get()]);
}

void Brokers::confirm_empty(policy::PoolRef ref, const std::string& queue) {
    const auto state = ref.pool->queues.find(queue);
    if (state == ref.pool->queues.end() || state->second.waiting > 0)
        return;
    const PoolId id = ref.id();
    if (watched_.contains(id))
        watched_.at(id)->client().recheck(known_.at(id).connection.key_prefix + queue);
}

void Brokers::review(Seconds now) {
    for (auto& [identity, broker] : brokers_)
        broker->review(now);
    std::erase_if(brokers_, [&](const auto& entry) {
        const auto& broker = entry.second;
        const bool has_other_holder = broker.use_count() > 1;
        const bool owes_a_job =
            broker->client().is_handing_back() && broker->down_for(now) <= policy::longest_hand_back;
        return !has_other_holder && !owes_a_job;
    });
}

void Brokers::close() {
    watched_.clear();
    brokers_.clear();
}

bool Brokers::is_handing_back(Seconds now, Seconds patience) const {
    return std::ranges::any_of(brokers_, [&](const auto& entry) {
        return entry.second->client().is_handing_back() && entry.second->down_for(now) < patience;
    });
}

const Broker* Brokers::watched_by(const PoolId& pool) const {
    const auto found = watched_.find(pool);
    return found == watched_.end() ? nullptr : found->second.get();
}

policy::Outage Brokers::outage_of(const PoolId& pool) const {
    const Broker* broker = watched_by(pool);
    return broker ? policy::Outage{broker->down_for(os::now()), broker->problem(pool)} : policy::Outage();
}

} // namespace drover::queues
