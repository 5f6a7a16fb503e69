#include "queues/redis/depth.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include "base/json.hpp"
#include "bridge/redis_scripts.hpp"
#include "os/clock.hpp"
#include "policy/workers/orders.hpp"

namespace drover::queues {
namespace {

/// As long as the stock worker sleeps, so that a change that goes unannounced waits no longer than there.
constexpr Seconds rare_poll = 3;
constexpr Seconds poll_after_work = 1;
constexpr Seconds between_health_checks = 15;
/// A queue with a backlog changes at every pop, and nothing hangs on its exact depth.
constexpr Seconds backlog_gap = 0.05;
constexpr Seconds new_work_gap = 0.001;
/// Redis serves nobody else during a script.
constexpr std::size_t queues_per_script = 64;
constexpr std::size_t values_per_queue = 7;

policy::DepthReading parse_reading(redisReply* const* values) {
    const auto count = [](const redisReply* value) { return std::clamp(value->integer, 0LL, 1LL << 40); };
    policy::DepthReading reading{.waiting = count(values[0]),
                                 .oldest = static_cast<Seconds>(values[2]->integer),
                                 .later = values[1]->integer > 0,
                                 .delayed = values[3]->integer,
                                 .lists_all_held = values[5]->integer == 1,
                                 .is_setting_aside = values[4]->integer == 1};
    const redisReply& groups = *values[6];
    for (std::size_t i = 0; i + 2 < groups.elements; i += 3)
        reading.held.push_back({.group = count(groups.element[i]),
                                .job_class = std::string(text_of(*groups.element[i + 2]).substr(0, 300)),
                                .jobs = count(groups.element[i + 1])});
    return reading;
}

} // namespace

RedisDepth::RedisDepth(os::Loop& loop, RedisConnection& connection, RedisAddress address, Account user,
                       Client::Handlers handlers)
    : loop_(loop), connection_(connection), address_(std::move(address)), user_(std::move(user)),
      handlers_(std::move(handlers)),
      waiters_(loop, address_, user_,
               {[this](const auto& key) { job_pushed(key); }, [this] { poll_.within(untracked_poll_); }}),
      poll_(loop, [this] { poll(); }), read_(loop, [this] { read_changed(); }),
      due_(loop, [this] { refresh_due(); }) {}

void RedisDepth::watch(const std::set<std::string>& keys, Seconds poll) {
    untracked_poll_ = poll;
    queues_.clear();
    changed_.clear();
    waiters_.clear();
    for (const auto& key : keys)
        queues_[key];
    poll_.start(0);
}

void RedisDepth::add(const std::string& key) {
    queues_[key];
    changed_.insert(key);
    has_new_work_ = true;
    read_.within(0);
    if (!tracking_)
        poll_.within(untracked_poll_);
}

void RedisDepth::remove(const std::string& key) {
    queues_.erase(key);
    changed_.erase(key);
    waiters_.remove(key);
}

void RedisDepth::connection_up() {
    tracking_refused_ = role_refused_ = false;
    waiters_.clear();
    last_role_ = long_ago;
    poll();
}

void RedisDepth::connection_down() {
    reads_under_way_ = 0;
    tracking_ = false;
    subscriber_.reset();
}

void RedisDepth::subscribe() {
    const auto up = [this] {
        subscriber_->send({"CLIENT", "ID"}, [this](const redisReply& id) {
            if (id.type != REDIS_REPLY_INTEGER)
                return stop_tracking(true);
            subscriber_->send({"SUBSCRIBE", "__redis__:invalidate"},
                              [this, subscriber = id.integer](const redisReply& reply) {
                                  reply.type == REDIS_REPLY_ARRAY ? start_tracking(subscriber)
                                                                  : stop_tracking(true);
                              });
        });
    };
    subscriber_ = std::make_unique<RedisConnection>(
        loop_, address_, user_,
        RedisConnection::Handlers{up, [this](const auto&) { stop_tracking(false); },
                                  [this](const auto& message) { invalidated(message); }});
}

void RedisDepth::start_tracking(long long subscriber) {
    connection_.send({"CLIENT", "TRACKING", "on", "REDIRECT", std::to_string(subscriber)},
                     [this](const redisReply& reply) {
                         if (reply.type == REDIS_REPLY_ERROR)
                             return stop_tracking(true);
                         tracking_ = subscriber_ && subscriber_->is_up();
                         poll_.start(0); // only keys that are read from now on are tracked
                     });
}

void RedisDepth::stop_tracking(bool for_good) {
    tracking_ = false;
    tracking_refused_ = tracking_refused_ || for_good;
    poll_.within(untracked_poll_);
}

void RedisDepth::invalidated(const redisReply& message) {
    if (message.type != REDIS_REPLY_ARRAY || message.elements != 3)
        return;
    const redisReply& keys = *message.element[2];
    if (keys.type != REDIS_REPLY_ARRAY)
        return poll_.within(backlog_gap); // a flush
    for (std::size_t i = 0; i < keys.elements; ++i) {
        const std::string key(text_of(*keys.element[i]));
        const bool is_list = queues_.contains(key);
        if (is_list && queues_.at(key).waiting == 0)
            job_pushed(key);
        else
            refresh(is_list ? key : key.substr(0, key.rfind(':')), is_list);
    }
}

/// An empty queue has changed. A worker is woken without a reading, which would cost the job a round trip and
/// get in the way of its pop.
void RedisDepth::job_pushed(const std::string& key) {
    last_work_ = os::now();
    const bool has_woken = handlers_.announced(key);
    changed_.insert(key);
    has_new_work_ = true;
    if (has_woken && !read_.pending())
        next_read_ = os::now() + policy::pickup_time;
    schedule_read();
    if (!tracking_)
        poll_.within(untracked_poll_);
}

void RedisDepth::poll() {
    if (!connection_.is_up())
        return;
    if (tracking_refused_)
        subscriber_.reset();
    else if (!subscriber_ && !queues_.empty())
        subscribe();
    // Redis does not tell when the subscriber's connection has silently died, but a ping's deadline does.
    if (tracking_ && os::now() - last_ping_ > between_health_checks) {
        last_ping_ = os::now();
        subscriber_->send({"PING"}, [this](const redisReply& message) { invalidated(message); });
    }
    if (!role_refused_ && os::now() - last_role_ > (address_.tls ? between_health_checks : 1)) {
        last_role_ = os::now();
        connection_.send({"ROLE"}, [this](const redisReply& reply) {
            role_refused_ = reply.type != REDIS_REPLY_ARRAY || reply.elements == 0;
            if (!role_refused_ && text_of(*reply.element[0]) == "slave")
                connection_.drop("it is a read-only replica");
        });
    }
    for (const auto& entry : queues_)
        changed_.insert(entry.first);
    read_changed();
    Seconds gap = tracking_ ? rare_poll : 0;
    // A job that has just run may be released with a delay, which no waiter hears of.
    if (!tracking_ && wait_for_jobs())
        gap = os::now() - last_work_ > rare_poll ? rare_poll : poll_after_work;
    poll_.start(std::max({gap, untracked_poll_, static_cast<double>(queues_.size()) / 1000}));
}

/// Returns whether all queues are empty, and a new job in any of them will be heard of.
bool RedisDepth::wait_for_jobs() {
    if (!address_.tls || !tracking_refused_ || queues_.size() > RedisWaiters::queue_limit) {
        waiters_.clear();
        return false;
    }
    bool waits_for_all = true;
    for (const auto& [key, queue] : queues_) {
        const bool is_waiting = queue.waiting == 0 && waiters_.wait_for(key);
        waits_for_all = waits_for_all && is_waiting;
    }
    return waits_for_all;
}

void RedisDepth::refresh(const std::string& key, bool is_list) {
    const auto queue = queues_.find(key);
    if (queue == queues_.end())
        return;
    changed_.insert(key);
    // While held jobs are taken, the two sets change with each of them.
    const bool may_be_new_work = is_list || !queue->second.has_held_jobs;
    has_new_work_ = has_new_work_ || (queue->second.waiting == 0 && may_be_new_work);
    schedule_read();
}

void RedisDepth::recheck(const std::string& key) {
    if (const auto queue = queues_.find(key); queue != queues_.end() && queue->second.waiting > 0) {
        has_new_work_ = true;
        refresh(key);
    }
}

void RedisDepth::schedule_read() {
    const Seconds due = std::max(next_read_, last_read_ + (has_new_work_ ? new_work_gap : backlog_gap));
    const Seconds wait = due - os::now();
    if (wait > 0)
        read_.within(wait);
    else
        read_changed();
}

void RedisDepth::read_changed() {
    if (reads_under_way_ > 0 || !connection_.is_up() || changed_.empty())
        return;
    last_read_ = os::now();
    has_new_work_ = false;
    static const auto script = std::string(bridge::hold_functions) + bridge::depth_script;
    const auto now = fmt::format("{:.0f}", std::floor(os::unix_time()));
    while (!changed_.empty()) {
        std::vector<std::string> keys;
        do {
            keys.push_back(std::move(changed_.extract(changed_.begin()).value()));
        } while (!changed_.empty() && keys.size() < queues_per_script && !queues_.at(keys[0]).alone &&
                 !queues_.at(*changed_.begin()).alone);
        std::vector<std::string> command{"EVAL", script, std::to_string(keys.size() * 4)};
        for (const auto& key : keys) {
            command.insert(command.end(), {key, key + ":delayed", key + ":reserved", key + ":notify"});
            handlers_.asked(key);
        }
        command.push_back(now);
        for (const auto& key : keys) {
            const auto blocked = handlers_.blocked_classes(key);
            command.push_back(blocked.empty() ? "" : to_ascii(blocked));
        }
        ++reads_under_way_;
        connection_.send(command,
                         [this, keys = std::move(keys)](const redisReply& reply) { record(keys, reply); });
    }
}

void RedisDepth::record(const std::vector<std::string>& keys, const redisReply& reply) {
    --reads_under_way_;
    const std::string error(reply.type == REDIS_REPLY_ERROR ? text_of(reply).substr(0, 200) : "");
    if (is_temporary_error(reply))
        return connection_.drop(error);
    if (error.empty() &&
        (reply.type != REDIS_REPLY_ARRAY || reply.elements != keys.size() * values_per_queue))
        return connection_.drop("its answer is not in the Redis protocol");
    for (std::size_t i = 0; i < keys.size(); ++i) {
        const auto queue = queues_.find(keys[i]);
        if (queue == queues_.end())
            continue;
        if (!error.empty()) {
            queue->second = {.alone = true};
            if (keys.size() > 1)
                changed_.insert(keys[i]);
            else
                handlers_.refused(keys[i], error);
            continue;
        }
        redisReply* const* values = reply.element + i * values_per_queue;
        const auto reading = parse_reading(values);
        queue->second.waiting = reading.waiting;
        queue->second.has_held_jobs = !reading.held.empty();
        if (reading.has_jobs()) {
            last_work_ = os::now();
            if (!tracking_)
                poll_.within(untracked_poll_);
        }
        queue->second.next_due = static_cast<Seconds>(values[1]->integer);
        if (queue->second.next_due > 0)
            due_.within(queue->second.next_due - os::unix_time() + 0.002);
        if (reading.is_setting_aside) {
            changed_.insert(keys[i]);
            has_new_work_ = true;
        }
        handlers_.read(keys[i], reading);
    }
    if (!changed_.empty())
        schedule_read();
}

/// Time passing changes no key, so tracking is silent about it.
void RedisDepth::refresh_due() {
    const Seconds now = os::unix_time();
    for (auto& [key, queue] : queues_) {
        if (queue.next_due > now) {
            due_.within(queue.next_due - now + 0.002);
        } else if (std::exchange(queue.next_due, 0) > 0) {
            changed_.insert(key);
            has_new_work_ = true;
        }
    }
    schedule_read();
}

} // namespace drover::queues
