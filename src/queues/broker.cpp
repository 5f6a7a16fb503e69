#include "queues/broker.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "os/clock.hpp"
#include "policy/holds/review.hpp"
#include "policy/scaling/balance.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::queues {
namespace {

/// A found queue is still watched for this long after its last job, so that its next need not wait for a
/// search.
constexpr Seconds keep_found = 60;
constexpr Seconds keep_found_if_full = 3;
constexpr Seconds keep_reservation_error = 60;

} // namespace

template <class Visit>
void Broker::each_watcher(const std::string& key, Visit visit) {
    for (auto [entry, end] = watchers_.equal_range(key); entry != end; ++entry) {
        if (const auto pool = policy::find_pool(host_, entry->second.pool))
            visit(pool, entry->second);
    }
}

Broker::Broker(policy::Ref<policy::Host> host, telemetry::EventLog& events, os::Ticker& ticker,
               WakeWorkers wake, std::string label, const OpenClient& open)
    : host_(host), events_(events), ticker_(ticker), wake_(std::move(wake)), label_(std::move(label)),
      client_(open(handlers())) {}

Client::Handlers Broker::handlers() {
    const auto asked = [this](const std::string& key) {
        each_watcher(key, [](policy::PoolRef ref, const Watcher& watcher) {
            policy::depth_asked(ref.pool, watcher.queue);
        });
    };
    return {.up = [this] { connected(); },
            .down = [this](const auto& why) { disconnected(why); },
            .announced = [this](const auto& key) { return job_announced(key); },
            .asked = asked,
            .blocked_classes = [this](const auto& key) { return blocked_classes(key); },
            .read = [this](const auto& key, const auto& reading) { depth_read(key, reading); },
            .refused = [this](const auto& key, const auto& why) { depth_refused(key, why); },
            .found = [this](const auto& key) { key_found(key); },
            .reservation_answered = [this] { reservation_answered(); },
            .reservation_refused = [this](const auto& why) { reservation_refused(why); },
            .renewals_lost = [this] { repeat_renewals(); }};
}

void Broker::watch(const std::map<PoolId, bridge::QueueConnection>& pools) {
    pools_.clear();
    watchers_.clear();
    pools_with_patterns_.clear();
    unreadable_.clear();
    Interest interest{.poll = pools.empty() ? 1 : 1e9};
    for (const auto& [id, connection] : pools) {
        pools_.push_back(id);
        const policy::Pool& pool = *policy::find_pool(host_, id).pool;
        interest.poll = std::min(interest.poll, pool.config.poll > 0 ? pool.config.poll : connection.poll);
        for (const auto& [queue, state] : pool.queues) {
            const policy::Lane& lane = pool.lane_of(state);
            if (lane.found)
                found_[connection.key_prefix + queue] = os::now();
            else
                watchers_.emplace(connection.key_prefix + queue, Watcher{id, queue});
            if (lane.config.is_pattern()) {
                pools_with_patterns_[id] = connection.key_prefix;
                interest.patterns.emplace(connection.key_prefix, queue);
            }
        }
    }
    for (auto entry = found_.begin(); entry != found_.end();) {
        const bool still_matches = add_pattern_watchers(entry->first);
        entry = still_matches ? std::next(entry) : found_.erase(entry);
    }
    for (const auto& entry : watchers_)
        interest.keys.insert(entry.first);
    client_->watch(interest);
    if (is_down())
        lose_all_depths();
}

/// False if no pattern takes the key in.
bool Broker::add_pattern_watchers(const std::string& key) {
    bool is_watched = false;
    for (const auto& [id, prefix] : pools_with_patterns_) {
        const auto ref = policy::find_pool(host_, id);
        if (!ref || !key.starts_with(prefix))
            continue;
        const auto queue = key.substr(prefix.size());
        if (policy::pattern_for(*ref.app, *ref.pool, queue)) {
            watchers_.emplace(key, Watcher{id, queue, true});
            is_watched = true;
        }
    }
    return is_watched;
}

void Broker::key_found(const std::string& key) {
    if (found_.contains(key) || found_.size() >= config::queue_limit)
        return;
    if (!add_pattern_watchers(key))
        return;
    found_[key] = os::now();
    client_->add(key);
    if (is_down())
        serve_without_depth(key);
}

/// No reading can tell that this found queue has work, so workers have to look.
void Broker::serve_without_depth(const std::string& key) {
    each_watcher(key, [&](policy::PoolRef ref, const Watcher& watcher) {
        policy::queue_found(ref, watcher.queue, os::now());
    });
    ticker_.tick_soon();
}

void Broker::review(Seconds now) {
    if (now - reviewed_at_ < 1 || is_down())
        return;
    reviewed_at_ = now;
    const Seconds keep = found_.size() < config::queue_limit ? keep_found : keep_found_if_full;
    std::vector<std::string> unused;
    for (const auto& [key, last_job] : found_) {
        if (now - last_job >= keep && !has_lane(key))
            unused.push_back(key);
    }
    for (const auto& key : unused)
        forget_found(key);
}

bool Broker::has_lane(const std::string& key) {
    bool found = false;
    each_watcher(key, [&](policy::PoolRef ref, const Watcher& watcher) {
        found = found || (watcher.by_pattern && ref.pool->queues.contains(watcher.queue));
    });
    return found;
}

void Broker::forget_found(const std::string& key) {
    found_.erase(key);
    for (auto [watcher, end] = watchers_.equal_range(key); watcher != end;)
        watcher = watcher->second.by_pattern ? watchers_.erase(watcher) : std::next(watcher);
    if (!watchers_.contains(key))
        client_->remove(key);
}

void Broker::repeat_renewals() {
    ++connections_;
    ticker_.tick_now();
}

void Broker::connected() {
    // Where there are queues to read, only a reading shows that the broker works. A replica, or a server that
    // is still loading, accepts connections too.
    if (watchers_.empty())
        recover_if_down();
    repeat_renewals();
}

void Broker::disconnected(const std::string& why) {
    const auto error = fmt::format("cannot use {}: {}", label_, why);
    if (!is_down()) {
        down_since_ = os::now();
        events_.add(Level::error, {}, error + "; Drover keeps trying, and keeps a worker on every queue");
    }
    if (!why.empty())
        error_ = error;
    lose_all_depths();
}

void Broker::lose_all_depths() {
    for (const auto& id : pools_) {
        if (const auto ref = policy::find_pool(host_, id); ref && ref.pool->depth != policy::Depth::unknown)
            policy::depth_lost(ref.pool);
    }
    for (const auto& entry : found_)
        serve_without_depth(entry.first);
    ticker_.tick_soon();
}

void Broker::recover_if_down() {
    if (!is_down())
        return;
    events_.add(Level::info, {},
                fmt::format("{} answers again, after {}", label_, format_duration(down_for(os::now()))));
    error_.clear();
    for (const auto& id : pools_) {
        if (const auto ref = policy::find_pool(host_, id))
            policy::broker_recovered(ref.pool);
    }
}

bool Broker::job_announced(const std::string& key) {
    bool has_woken = false;
    each_watcher(key, [&](policy::PoolRef ref, const Watcher& watcher) {
        if (has_woken)
            return;
        const auto orders = policy::wake_for_announced_job(ref, watcher.queue, os::now());
        wake_(orders);
        has_woken = !orders.empty();
    });
    return has_woken;
}

std::vector<std::string> Broker::blocked_classes(const std::string& key) {
    std::vector<std::string> classes;
    each_watcher(key, [&](policy::PoolRef ref, const Watcher& /*watcher*/) {
        if (classes.empty())
            classes = policy::classes_to_set_aside(*ref.app, *ref.pool);
    });
    return classes;
}

void Broker::depth_read(const std::string& key, const policy::DepthReading& reading) {
    recover_if_down();
    std::erase_if(unreadable_, [&](const auto& entry) { return entry.second.key == key; });
    if (const auto entry = found_.find(key); entry != found_.end() && (reading.has_jobs() || reading.later))
        entry->second = os::now();
    each_watcher(key, [&](policy::PoolRef ref, const Watcher& watcher) {
        if (watcher.by_pattern && reading.has_jobs())
            policy::queue_found(ref, watcher.queue, os::now());
        const auto queue = ref.pool->queues.find(watcher.queue);
        if (queue == ref.pool->queues.end() || unreadable_.contains(watcher.pool))
            return;
        const auto change = policy::depth_read(ref.pool, watcher.queue, reading, os::now());
        if (change == policy::DepthChange::rose)
            ticker_.tick_now();
        else if (change == policy::DepthChange::fell)
            ticker_.tick_soon();
        // The jobs that started during the reading were taken off it, perhaps wrongly.
        if (queue->second.waiting == 0)
            client_->recheck(key);
    });
}

void Broker::depth_refused(const std::string& key, const std::string& why) {
    recover_if_down();
    each_watcher(key, [&](policy::PoolRef ref, const Watcher& watcher) {
        // A key that only looks like a queue must not hide the depth of the others.
        if (watcher.by_pattern) {
            policy::depth_read(ref.pool, watcher.queue, {}, os::now());
            return;
        }
        if (unreadable_.contains(watcher.pool))
            return;
        const auto error = fmt::format("{} refuses to count the jobs in {}: {}", label_, watcher.queue, why);
        unreadable_[watcher.pool] = {key, error};
        events_.add(Level::error, ref.origin(), error);
        policy::depth_lost(ref.pool);
        ticker_.tick_now();
    });
}

void Broker::reservation_answered() {
    // No reading will come to show that the broker works: a probe takes none during a stop.
    if (watchers_.empty() || host_->stopping)
        recover_if_down();
}

void Broker::reservation_refused(const std::string& why) {
    reservation_error_ = fmt::format("cannot renew or hand back a reservation on {}: {}", label_, why);
    const bool is_news = os::now() - reservation_refused_at_ > keep_reservation_error;
    reservation_refused_at_ = os::now();
    if (is_news)
        events_.add(Level::error, {pools_.empty() ? "" : pools_[0].app}, reservation_error_);
}

std::string Broker::problem(const PoolId& pool) const {
    if (is_down())
        return error_;
    if (unreadable_.contains(pool))
        return unreadable_.at(pool).error;
    if (os::now() - reservation_refused_at_ < keep_reservation_error)
        return reservation_error_;
    if (!pools_with_patterns_.contains(pool))
        return "";
    if (const auto error = client_->search_error(); !error.empty())
        return fmt::format("cannot search {} for queues: {}", label_, error);
    if (found_.size() >= config::queue_limit)
        return fmt::format("patterns have found {} queues, and further ones wait until some are empty",
                           found_.size());
    return "";
}

} // namespace drover::queues
