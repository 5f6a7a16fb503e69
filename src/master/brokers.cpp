#include "master/brokers.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "os/clock.hpp"
#include "policy/configure.hpp"
#include "policy/reports.hpp"

namespace drover::master {
namespace {

/// By then `retry_after` has returned what a link that nobody uses still holds.
constexpr Seconds longest_hand_back = 3600;

policy::Post find_pool(policy::Host& host, const PoolName& name) {
    const auto app = host.apps.find(name.first);
    if (app == host.apps.end())
        return {};
    const auto pool = app->second.pools.find(name.second);
    return pool == app->second.pools.end() ? policy::Post{} : policy::Post{&app->second, &pool->second};
}

PoolName name_of(policy::Post post) {
    return {post.app->config.name, post.pool->config.name};
}

} // namespace

template <class Visit>
void Link::each_watcher(const std::string& key, Visit visit) {
    for (auto [watcher, end] = watchers_.equal_range(key); watcher != end; ++watcher) {
        if (const auto post = find_pool(context_.host, watcher->second.first); post.pool)
            visit(post, watcher->second.second);
    }
}

Link::Link(Context& context, const queues::RedisAddress& address, const Account& user)
    : context_(context), label_("Redis at " + address.label()),
      connection_(context.loop, address, user, {[this] { up(); }, [this](const auto& why) { down(why); }}),
      depth_(context.loop, connection_, address, user,
             {[this](const auto& key) {
                  each_watcher(key, [](policy::Post post, const auto& queue) {
                      policy::depth_asked(*post.pool, queue);
                  });
              },
              [this](const auto& key, auto waiting) { record(key, waiting); },
              [this](const auto& key, const auto& why) { refused(key, why); }}),
      reservations_(connection_) {}

void Link::watch(Watchers watchers) {
    watchers_ = std::move(watchers);
    refusals_.clear();
    std::set<std::string> keys;
    for (const auto& entry : watchers_)
        keys.insert(entry.first);
    depth_.watch(keys);
    if (!error_.empty())
        down("");
}

void Link::up() {
    ++connections_;
    reservations_.connection_up();
    depth_.connection_up();
    // With queues to read, only a reading proves it: a replica, or a server that is loading, also says hello.
    if (watchers_.empty() && !error_.empty())
        recovered();
    context_.plan_now();
}

void Link::down(const std::string& why) {
    if (error_.empty()) {
        down_since_ = os::now();
        context_.note(
            Level::error,
            fmt::format("cannot use {}: {}; trying again, and keeping every queue served", label_, why));
    }
    if (!why.empty()) {
        error_ = fmt::format("cannot use {}: {}", label_, why);
        depth_.connection_down();
    }
    for (const auto& [key, watcher] : watchers_) {
        if (const auto post = find_pool(context_.host, watcher.first);
            post.pool && post.pool->depth != policy::Depth::unknown)
            policy::depth_lost(*post.pool);
    }
    context_.plan_soon();
}

void Link::recovered() {
    context_.note(Level::info,
                  fmt::format("{} answers again, after {}", label_, format_duration(down_for(os::now()))));
    error_.clear();
    // Boots that failed for want of Redis need not wait out their back-off.
    for (const auto& [key, watcher] : watchers_) {
        if (const auto post = find_pool(context_.host, watcher.first); post.pool)
            post.pool->retry_at = long_ago;
    }
}

void Link::record(const std::string& key, std::int64_t waiting) {
    if (!error_.empty())
        recovered();
    std::erase_if(refusals_, [&](const auto& entry) { return entry.second.first == key; });
    each_watcher(key, [&](policy::Post post, const std::string& name) {
        policy::Pool& pool = *post.pool;
        const auto queue = pool.queues.find(name);
        if (queue == pool.queues.end() || (!refusals_.empty() && refusals_.contains(name_of(post))))
            return;
        const auto before = pool.depth == policy::Depth::known ? queue->second.waiting : -1;
        policy::depth_read(pool, name, waiting);
        if (queue->second.waiting > before)
            context_.plan_now();
        else if (queue->second.waiting < before)
            context_.plan_soon();
        if (queue->second.waiting == 0)
            depth_.recheck(key);
    });
}

void Link::refused(const std::string& key, const std::string& why) {
    if (!error_.empty())
        recovered();
    each_watcher(key, [&](policy::Post post, const std::string& queue) {
        const auto text = fmt::format("{} will not tell the depth of {}: {}", label_, queue, why);
        if (!refusals_.try_emplace(name_of(post), key, text).second)
            return;
        context_.note(Level::error, post, text);
        policy::depth_lost(*post.pool);
        context_.plan_now();
    });
}

std::string Link::refusal(const PoolName& pool) const {
    const auto found = refusals_.find(pool);
    return found == refusals_.end() ? "" : found->second.second;
}

std::shared_ptr<Link> Brokers::link_for(const queues::Broker& broker, const Account& user) {
    if (!broker.is_native())
        return nullptr;
    auto& link = links_[{broker.redis, user.uid}];
    if (!link)
        link = std::make_shared<Link>(context_, broker.redis, user);
    return link;
}

void Brokers::learn(policy::Post post, const queues::Broker& broker) {
    if (post.worker->generation != post.app->current.id || post.worker->revision != post.pool->revision ||
        post.pool->removed)
        return;
    const auto [entry, is_new] = known_.try_emplace(name_of(post));
    if (!is_new && entry->second.broker == broker)
        return;
    entry->second = {broker, post.pool->config.work.connection};
    policy::set_default_queue(*post.pool, broker.default_queue);
    if (!broker.is_native())
        context_.note(
            Level::warning, {post.app, post.pool},
            fmt::format("Drover cannot read the depth of {}, so every queue keeps a worker, and reservations "
                        "are left to retry_after",
                        broker.obstacle));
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
    std::map<Link*, Link::Watchers> watchers;
    for (const auto& [name, known] : known_) {
        policy::App& app = context_.host.apps.at(name.first);
        policy::Pool& pool = app.pools.at(name.second);
        const auto link = link_for(known.broker, app.current.launch.user);
        if (!link) {
            policy::depth_lost(pool);
            continue;
        }
        watching_[name] = link;
        for (const auto& [queue, state] : pool.queues)
            watchers[link.get()].emplace(known.broker.key_prefix + queue, std::pair(name, queue));
    }
    for (auto& [address, link] : links_)
        link->watch(std::move(watchers[link.get()]));
}

void Brokers::confirm_empty(policy::Post post, const std::string& queue) {
    const auto state = post.pool->queues.find(queue);
    if (state == post.pool->queues.end() || state->second.waiting > 0)
        return;
    const auto name = name_of(post);
    if (Link* link = link_of(name))
        link->depth().recheck(known_.at(name).broker.key_prefix + queue);
}

void Brokers::drop_unused(Seconds now) {
    std::erase_if(links_, [&](const auto& entry) {
        const auto& link = entry.second;
        return link.use_count() == 1 &&
               (!link->reservations().has_pending() || link->down_for(now) > longest_hand_back);
    });
}

bool Brokers::is_handing_back(Seconds now, Seconds patience) const {
    return std::ranges::any_of(links_, [&](const auto& entry) {
        return entry.second->reservations().has_pending() && entry.second->down_for(now) < patience;
    });
}

Link* Brokers::link_of(const PoolName& pool) const {
    const auto found = watching_.find(pool);
    return found == watching_.end() ? nullptr : found->second.get();
}

} // namespace drover::master
