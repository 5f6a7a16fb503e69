#include "queues/redis/waiters.hpp"

#include <hiredis/hiredis.h>

#include "os/clock.hpp"

namespace drover::queues {
namespace {

/// Short enough for a proxy not to take the connection for dead.
constexpr int wait_seconds = 25;
/// A wait that ends this soon has found a token that was there already, perhaps one without a job.
constexpr Seconds instant_wait = 0.05;
constexpr Seconds rest_after_instant_wait = 1;
constexpr Seconds rest_after_refusal = 600;
/// Nothing else would ever take a token whose job has been deleted by hand.
constexpr const char* drop_stale_tokens =
    "if redis.call('llen', KEYS[1]) == 0 then redis.call('ltrim', KEYS[2], 1, 0) end";

} // namespace

bool RedisWaiters::wait_for(const std::string& key) {
    if (os::now() - refused_at_ < rest_after_refusal) {
        waiters_.clear();
        return false;
    }
    Waiter& waiter = waiters_[key];
    if (!waiter.connection) {
        const auto down = [this, &waiter](const std::string& /*why*/) {
            waiter.is_waiting = false;
            handlers_.interrupted();
        };
        waiter.connection =
            std::make_unique<RedisConnection>(loop_, address_, user_, RedisConnection::Handlers{[] {}, down});
    }
    if (!waiter.is_waiting && waiter.connection->is_up() && os::now() >= waiter.not_before)
        begin_wait(key);
    return waiter.is_waiting;
}

void RedisWaiters::clear() {
    waiters_.clear();
    refused_at_ = long_ago;
}

void RedisWaiters::begin_wait(const std::string& key) {
    Waiter& waiter = waiters_.at(key);
    waiter.is_waiting = true;
    waiter.began = os::now();
    const auto tokens = key + ":notify";
    waiter.connection->send(
        {"BRPOPLPUSH", tokens, tokens, std::to_string(wait_seconds)},
        [this, key](const redisReply& reply) { wait_ended(key, reply); }, wait_seconds);
}

void RedisWaiters::wait_ended(const std::string& key, const redisReply& reply) {
    Waiter& waiter = waiters_.at(key);
    const bool was_instant = os::now() - waiter.began < instant_wait;
    if (reply.type == REDIS_REPLY_NIL && !was_instant)
        return begin_wait(key);
    waiter.is_waiting = false;
    if (was_instant)
        waiter.not_before = os::now() + rest_after_instant_wait;
    if (reply.type != REDIS_REPLY_STRING) {
        refused_at_ = os::now();
        return handlers_.interrupted();
    }
    if (was_instant)
        waiter.connection->send({"EVAL", drop_stale_tokens, "2", key, key + ":notify"},
                                [](const redisReply&) {});
    handlers_.pushed(key);
}

} // namespace drover::queues
