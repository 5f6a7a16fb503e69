#include "queues/brokers.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "policy/configure.hpp"
#include "queues/probe/probe_client.hpp"
#include "queues/redis/redis_client.hpp"

namespace drover::master {
namespace {

/// By then `retry_after` has returned what a link that nobody uses still holds.
constexpr Seconds longest_hand_back = 3600;

PoolName name_of(policy::Post post) {
    return {post.app->config.name, post.pool->config.name};
}

} // namespace

std::shared_ptr<Link> Brokers::open(const policy::App& app, const policy::Pool& pool,
                                    const queues::Broker& broker, int generation,
                                    const config::Launch& launch) {
    if (broker.is_native()) {
        auto& link = links_[{broker.redis, launch.user.uid, 0, {}}];
        if (!link)
            link = std::make_shared<Link>(context_, "Redis at " + broker.redis.label(),
                                          [&](const auto& handlers) {
                                              return std::make_unique<queues::RedisSource>(
                                                  context_.loop, broker.redis, launch.user, handlers);
                                          });
        return link;
    }
    // An option such as --env changes what the connection is.
    auto arguments = pool.config.work.args;
    arguments.insert(arguments.begin(), broker.connection);
    auto identity = arguments;
    identity.insert(identity.end(), {app.config.name, launch.directory});
    auto& link = links_[{{}, launch.user.uid, generation, identity}];
    if (!link)
        link = std::make_shared<Link>(
            context_, fmt::format("the connection `{}` of {}", broker.connection, app.config.name),
            [&](const auto& handlers) {
                return std::make_unique<Probe>(
                    context_, probes_,
                    ProbeProcess::Plan{app.config.name, launch, arguments, app.config.boot_timeout},
                    handlers);
            });
    return link;
}

std::shared_ptr<Link> Brokers::link_for(policy::Post post, const queues::Broker& broker,
                                        const std::string& release, const Account& user) {
    if (broker.connection.empty() && !broker.is_native())
        return nullptr;
    return open(*post.app, *post.pool, broker, post.worker->generation,
                context_.launch_of(post, release, user));
}

void Brokers::learn(policy::Post post, const queues::Broker& broker) {
    if (post.worker->generation != post.app->current.id || post.worker->revision != post.pool->revision ||
        post.pool->removed)
        return;
    const auto [entry, is_new] = known_.try_emplace(name_of(post));
    if (!is_new && entry->second.broker == broker &&
        (broker.is_native() || entry->second.generation == post.app->current.id))
        return;
    entry->second = {broker, post.pool->config.work.connection, post.app->current.id};
    post.pool->connection = broker.connection;
    policy::set_default_queue(*post.app, *post.pool, broker.default_queue);
    rewatch();
    context_.plan_now();
}

void Brokers::restore(std::map<PoolName, Known> known) {
    known_ = std::move(known);
    rewatch();
}

void Brokers::rewatch() {
    std::erase_if(known_, [&](const auto& entry) {
        policy::Pool* pool = find_pool(context_.host, entry.first).pool;
        const bool outdated =
            !pool || pool->removed || pool->config.work.connection != entry.second.configured;
        if (outdated && pool)
            pool->depth = policy::Depth::pending;
        return outdated;
    });
    watching_.clear();
    std::map<Link*, std::vector<std::pair<PoolName, queues::Broker>>> pools;
    for (const auto& [name, known] : known_) {
        const auto post = find_pool(context_.host, name);
        const auto& current = post.app->current;
        watching_[name] = open(*post.app, *post.pool, known.broker, current.id, current.launch);
        pools[watching_[name].get()].emplace_back(name, known.broker);
    }
    for (auto& [identity, link] : links_)
        link->watch(pools[link.get()]);
}

void Brokers::confirm_empty(policy::Post post, const std::string& queue) {
    const auto state = post.pool->queues.find(queue);
    if (state == post.pool->queues.end() || state->second.waiting > 0)
        return;
    const auto name = name_of(post);
    if (Link* link = link_of(name))
        link->source().recheck(known_.at(name).broker.key_prefix + queue);
}

void Brokers::review(Seconds now) {
    std::erase_if(links_, [&](const auto& entry) {
        const auto& link = entry.second;
        link->review(now);
        return link.use_count() == 1 &&
               (!link->source().is_handing_back() || link->down_for(now) > longest_hand_back);
    });
}

bool Brokers::close() {
    watching_.clear();
    links_.clear();
    return probes_.empty();
}

bool Brokers::is_handing_back(Seconds now, Seconds patience) const {
    return std::ranges::any_of(links_, [&](const auto& entry) {
        return entry.second->source().is_handing_back() && entry.second->down_for(now) < patience;
    });
}

Link* Brokers::link_of(const PoolName& pool) const {
    const auto found = watching_.find(pool);
    return found == watching_.end() ? nullptr : found->second.get();
}

} // namespace drover::master
