#include "queues/redis_reservations.hpp"

#include <cmath>

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include "os/clock.hpp"

namespace drover::queues {
namespace {

constexpr std::size_t pending_limit = 32 << 20;

/// Laravel's release, but only of a reservation that still stands. A crash is counted in the payload, so that
/// any host's worker sees it. The add comes first: a script that fails half-way is not rolled back.
constexpr const char* hand_back_script = R"(local payload = ARGV[1]
if not redis.call('zscore', KEYS[1], payload) then return 0 end
if ARGV[3] ~= '' then
  local job = cjson.decode(payload)
  local in_a_row = job['drover:attempt'] == job['attempts'] - 1
  job['drover:crashes'] = (in_a_row and job['drover:crashes'] or 0) + 1
  job['drover:attempt'] = job['attempts']
  job['drover:cause'] = ARGV[3]
  payload = cjson.encode(job)
end
redis.call('zadd', KEYS[2], ARGV[2], payload)
return redis.call('zrem', KEYS[1], ARGV[1]))";

/// Laravel decodes the payload as UTF-8, and a cause is cut from arbitrary output.
std::string ascii(std::string text) {
    for (char& c : text)
        c = static_cast<unsigned char>(c) < 128 ? c : '?';
    return text;
}

} // namespace

void RedisReservations::renew(const std::string& key, const std::string& payload, Seconds retry_after) {
    connection_.send({"ZADD", key + ":reserved", "XX",
                      fmt::format("{:.0f}", std::ceil(os::unix_time() + retry_after)), payload},
                     [this](const redisReply& reply) {
                         if (is_passing(reply))
                             connection_.drop(std::string(text_of(reply).substr(0, 200)));
                     });
}

void RedisReservations::hand_back(HandBack job) {
    if (pending_size_ + job.payload.size() > pending_limit)
        return;
    pending_size_ += job.payload.size();
    const auto entry = pending_.insert(pending_.end(), std::move(job));
    if (connection_.is_up())
        send(entry);
}

void RedisReservations::connection_up() {
    for (auto job = pending_.begin(); job != pending_.end(); ++job)
        send(job);
}

void RedisReservations::send(std::list<HandBack>::iterator job) {
    connection_.send({"EVAL", hand_back_script, "2", job->key + ":reserved", job->key + ":delayed",
                      job->payload, fmt::format("{:.0f}", std::floor(os::unix_time() + job->backoff)),
                      ascii(job->crash.substr(0, 500))},
                     [this, job](const redisReply& reply) {
                         if (is_passing(reply))
                             return connection_.drop(std::string(text_of(reply).substr(0, 200)));
                         if (reply.type == REDIS_REPLY_INTEGER && reply.integer == 1)
                             job->on_returned();
                         pending_size_ -= job->payload.size();
                         pending_.erase(job);
                     });
}

} // namespace drover::queues
