#include "queues/broker.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "os/clock.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/workers/reports.hpp"

namespace drover::master {
namespace {

/// A tenant's next job then need not wait for a search.
constexpr Seconds keep_found = 60;
constexpr Seconds keep_found_if_full = 3;
constexpr Seconds keep_reservation_error = 60;

} // namespace

policy::Post find_pool(policy::Host& host, const PoolName& name) {
    const auto app = host.apps.find(name.first);
    if (app == host.apps.end())
        return {};
    const auto pool = app->second.pools.find(name.second);
    return pool == app->second.pools.end() ? policy::Post{} : policy::Post{&app->second, &pool->second};
}

template <class Visit>
void Link::each_watcher(const std::string& key, Visit visit) {
    for (auto [entry, end] = watchers_.equal_range(key); entry != end; ++entry) {
        if (const auto post = find_pool(context_.host, entry->second.pool); post.pool)
            visit(post, entry->second);
    }
}

Link::Link(Context& context, std::string label, const Open& open)
    : context_(context), label_(std::move(label)),
      source_(open({[this] { up(); }, [this](const auto& why) { down(why); },
                    [this](const auto& key) {
                        each_watcher(key, [](policy::Post post, const Watcher& watcher) {
                            policy::depth_asked(*post.pool, watcher.queue);
                        });
                    },
                    [this](const auto& key, const auto& reading) { record(key, reading); },
                    [this](const auto& key, const auto& why) { refused(key, why); },
                    [this](const auto& key) { found(key); },
                    [this](const auto& why) { reservation_refused(why); }})) {}

void Link::watch(const std::vector<std::pair<PoolName, queues::Broker>>& pools) {
    pools_.clear();
    watchers_.clear();
    searchers_.clear();
    refusals_.clear();
    queues::Interest interest{.poll = pools.empty() ? 1 : 1e9};
    for (const auto& [name, broker] : pools) {
        const policy::Pool& pool = *find_pool(context_.host, pools_.emplace_back(name)).pool;
        interest.poll = std::min(interest.poll, pool.config.poll > 0 ? pool.config.poll : broker.poll);
        for (const auto& [queue, state] : pool.queues) {
            const policy::Lane& lane = pool.lanes[static_cast<std::size_t>(state.lane)];
            if (lane.found)
                found_[broker.key_prefix + queue] = os::now();
            else
                watchers_.emplace(broker.key_prefix + queue, Watcher{name, queue});
            if (lane.config.is_pattern())
                interest.patterns.emplace(searchers_[name] = broker.key_prefix, queue);
        }
    }
    std::erase_if(found_, [&](const auto& entry) { return !follow(entry.first); });
    for (const auto& entry : watchers_)
        interest.keys.insert(entry.first);
    source_->watch(interest);
    if (!error_.empty())
        down("");
}

/// False if no pattern takes the key in.
bool Link::follow(const std::string& key) {
    bool followed = false;
    for (const auto& [name, prefix] : searchers_) {
        const auto post = find_pool(context_.host, name);
        if (post.pool && key.starts_with(prefix) &&
            policy::pattern_for(*post.app, *post.pool, key.substr(prefix.size()))) {
            watchers_.emplace(key, Watcher{name, key.substr(prefix.size()), true});
            followed = true;
        }
    }
    return followed;
}

void Link::found(const std::string& key) {
    if (found_.contains(key) || found_.size() >= config::queue_limit || !follow(key))
        return;
    found_[key] = os::now();
    source_->add(key);
    if (!error_.empty())
        serve_unread(key);
}

/// No reading can tell that a found queue has work, so workers have to look.
void Link::serve_unread(const std::string& key) {
    each_watcher(key, [&](policy::Post post, const Watcher& watcher) {
        policy::queue_found(*post.app, *post.pool, watcher.queue, os::now());
    });
    context_.plan_soon();
}

void Link::review(Seconds now) {
    if (now - reviewed_at_ < 1 || !error_.empty())
        return;
    reviewed_at_ = now;
    const Seconds keep = found_.size() < config::queue_limit ? keep_found : keep_found_if_full;
    std::erase_if(found_, [&](const auto& entry) {
        const std::string& key = entry.first;
        bool needed = now - entry.second < keep;
        if (!needed)
            each_watcher(key, [&](policy::Post post, const Watcher& watcher) {
                needed = needed || (watcher.found && post.pool->queues.contains(watcher.queue));
            });
        if (needed)
            return false;
        for (auto [watcher, end] = watchers_.equal_range(key); watcher != end;)
            watcher = watcher->second.found ? watchers_.erase(watcher) : std::next(watcher);
        if (!watchers_.contains(key))
            source_->remove(key);
        return true;
    });
}

void Link::up() {
    ++connections_;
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
    if (!why.empty())
        error_ = fmt::format("cannot use {}: {}", label_, why);
    for (const auto& name : pools_) {
        if (const auto post = find_pool(context_.host, name);
            post.pool && post.pool->depth != policy::Depth::unknown)
            policy::depth_lost(*post.pool);
    }
    for (const auto& entry : found_)
        serve_unread(entry.first);
    context_.plan_soon();
}

void Link::recovered() {
    context_.note(Level::info,
                  fmt::format("{} answers again, after {}", label_, format_duration(down_for(os::now()))));
    error_.clear();
    // Boots that failed for want of the broker need not wait out their back-off.
    for (const auto& name : pools_) {
        if (const auto post = find_pool(context_.host, name); post.pool)
            post.pool->retry_at = long_ago;
    }
}

void Link::record(const std::string& key, const queues::Reading& reading) {
    if (!error_.empty())
        recovered();
    std::erase_if(refusals_, [&](const auto& entry) { return entry.second.first == key; });
    if (const auto entry = found_.find(key); entry != found_.end() && (reading.waiting > 0 || reading.later))
        entry->second = os::now();
    each_watcher(key, [&](policy::Post post, const Watcher& watcher) {
        policy::Pool& pool = *post.pool;
        if (watcher.found && reading.waiting > 0)
            policy::queue_found(*post.app, pool, watcher.queue, os::now());
        const auto queue = pool.queues.find(watcher.queue);
        if (queue == pool.queues.end() || refusals_.contains(watcher.pool))
            return;
        const auto before = pool.depth == policy::Depth::known ? queue->second.waiting : -1;
        policy::depth_read(pool, watcher.queue, reading.waiting);
        queue->second.oldest = reading.oldest;
        queue->second.capped = reading.capped;
        queue->second.delayed = reading.delayed;
        queue->second.backlog.read(queue->second.waiting, os::now());
        if (queue->second.waiting > before)
            context_.plan_now();
        else if (queue->second.waiting < before)
            context_.plan_soon();
        if (queue->second.waiting == 0)
            source_->recheck(key);
    });
}

void Link::refused(const std::string& key, const std::string& why) {
    if (!error_.empty())
        recovered();
    each_watcher(key, [&](policy::Post post, const Watcher& watcher) {
        // A key that only looks like a queue must not hide the others.
        if (watcher.found)
            return policy::depth_read(*post.pool, watcher.queue, 0);
        const auto text = fmt::format("{} will not tell the depth of {}: {}", label_, watcher.queue, why);
        if (!refusals_.try_emplace(watcher.pool, key, text).second)
            return;
        context_.note(Level::error, post, text);
        policy::depth_lost(*post.pool);
        context_.plan_now();
    });
}

void Link::reservation_refused(const std::string& why) {
    reservation_error_ = fmt::format("cannot renew or hand back a reservation on {}: {}", label_, why);
    const bool is_news = os::now() - reservation_refused_at_ > keep_reservation_error;
    reservation_refused_at_ = os::now();
    if (is_news)
        context_.note({Level::error, pools_.empty() ? "" : pools_[0].first, "", 0, reservation_error_});
}

std::string Link::problem(const PoolName& pool) const {
    if (!error_.empty())
        return error_;
    if (const auto refusal = refusals_.find(pool); refusal != refusals_.end())
        return refusal->second.second;
    if (os::now() - reservation_refused_at_ < keep_reservation_error)
        return reservation_error_;
    if (!searchers_.contains(pool))
        return "";
    if (const auto error = source_->search_error(); !error.empty())
        return fmt::format("cannot search {} for queues: {}", label_, error);
    return found_.size() < config::queue_limit
               ? ""
               : fmt::format("patterns have found {} queues, and further ones wait until some are empty",
                             found_.size());
}

} // namespace drover::master
