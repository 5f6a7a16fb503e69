// The hash `schedule`, by which a fleet gives each minute to one host. It holds the last `minute` that was
// claimed, the `previous` one, the claim's time `at`, the `id` and `host` of the claimant, and its `tasks`.

#include <hiredis/hiredis.h>

#include "base/text.hpp"
#include "config/values.hpp"
#include "fleet/store.hpp"

namespace drover::fleet {
namespace {

/// A host that has lost the answer gets the same one again. A host whose clock is far from the last
/// claimant's gets a minute only once that one has been silent for 90 s, or both would run each minute.
constexpr const char* claim_script = R"(redis.call('zrem', KEYS[2], '')
local id, minute, gap = ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[5])
local held = redis.call('hmget', KEYS[1], 'minute', 'previous', 'at', 'id', 'host', 'tasks')
local known, tasks = tonumber(ARGV[4]), string.sub(held[6] or '', 1, 1000000)
local last = tonumber(held[1]) or known
if held[4] == id and last == minute then return {'yes', held[2] or '', ARGV[2], ''} end
local is_skewed = math.abs(minute - last) > gap and held[4] ~= id and now - (tonumber(held[3]) or 0) < 90000
if held[4] == id and known < last and last < minute then
  -- It has not run its last claim: the answer was lost, or it could not give the claim back.
  last = tonumber(held[2]) or last
elseif held[4] ~= '' and ARGV[6] == '1' and known < minute then
  -- Redis may have gone back to a snapshot. A claim that was given back has an empty id.
  last = math.max(last, known)
end
local is_taken = minute <= last and last - minute <= gap
if is_taken or is_skewed then return {'no', '', held[5] or '', tasks} end
redis.call('hset', KEYS[1], 'minute', ARGV[3], 'previous', last, 'at', now, 'id', id, 'host', ARGV[2])
return {'yes', tostring(last), ARGV[2], held[4] == id and '' or tasks})";

constexpr const char* give_back_script = R"(redis.call('zrem', KEYS[2], '')
local held = redis.call('hmget', KEYS[1], 'minute', 'id')
if held[1] == ARGV[2] and held[2] == ARGV[1] then redis.call('hset', KEYS[1], 'minute', ARGV[3], 'id', '', 'at', 0) end
return {})";

constexpr const char* save_tasks_script = R"(redis.call('zrem', KEYS[2], '')
if redis.call('hget', KEYS[1], 'id') == ARGV[1] then redis.call('hset', KEYS[1], 'tasks', ARGV[2]) end
return {})";

MinuteClaim claim_in(const redisReply& reply) {
    constexpr std::size_t longest_host = 100;
    constexpr long latest_minute = 1L << 40;
    const auto text = [&](std::size_t n) { return queues::text_of(*reply.element[n]); };
    return {.is_granted = text(0) == "yes",
            .previous = std::clamp<long>(config::parse_integer(text(1)).value_or(0), 0, latest_minute),
            .host = printable(text(2).substr(0, longest_host)),
            .tasks = std::string(text(3))};
}

} // namespace

void Store::claim_minute(const std::string& id, const std::string& host, std::int64_t minute,
                         const policy::MinuteRecord& record,
                         std::function<void(std::optional<MinuteClaim>)> done) {
    const std::vector arguments{id,
                                host,
                                std::to_string(minute),
                                std::to_string(record.last),
                                std::to_string(policy::longest_gap),
                                std::string(record.has_run() ? "1" : "0")};
    run(claim_script, {"schedule", "hosts"}, arguments, 4, [done = std::move(done)](const redisReply* reply) {
        done(reply ? std::optional(claim_in(*reply)) : std::nullopt);
    });
}

void Store::give_back_minute(const std::string& id, std::int64_t minute, std::int64_t previous) {
    run(give_back_script, {"schedule", "hosts"}, {id, std::to_string(minute), std::to_string(previous)}, 0,
        [](const redisReply*) {});
}

void Store::save_tasks(const std::string& id, const std::string& tasks) {
    run(save_tasks_script, {"schedule", "hosts"}, {id, tasks}, 0, [](const redisReply*) {});
}

} // namespace drover::fleet
