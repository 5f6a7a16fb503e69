#include "fleet/store.hpp"

#include <algorithm>

#include <hiredis/hiredis.h>

#include "base/archive.hpp"
#include "config/values.hpp"

namespace drover::policy {

void serialize(Archive& archive, FleetPause& pause) {
    std::int64_t number = 2 * pause.at + (pause.paused ? 1 : 0);
    archive.whole(number);
    if (archive.is_reading())
        pause = {number / 2, number % 2 == 1};
}

} // namespace drover::policy

namespace drover::fleet {
namespace {

using queues::text_of;

constexpr std::size_t pause_limit = 2001;

constexpr const char* clock_script = R"(local time = redis.call('time')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
)";

/// Redis may have lost leases that are still in use if no master has beaten for 3.5 s. For the next 4 s it
/// only takes them back in, and grants no more. `clock` tells that, and `since` does for version 0.1.0.
///
/// No key that matters has a time to live, because a volatile-* policy would evict it. Only version 0.1.0
/// sets one, so an ACL that forbids taking it away is no error. The first write removes nothing, which lets
/// the script go on at maxmemory.
constexpr const char* beat_script = R"(local id = ARGV[1]
local function forget(host)
  redis.call('zrem', KEYS[1], host)
  redis.call('hdel', KEYS[2], host)
end
forget('')
redis.call('zadd', KEYS[1], now, id)
redis.call('hset', KEYS[2], id, ARGV[2])
if ARGV[2] == '' then forget(id) end
for _, host in ipairs(redis.call('zrangebyscore', KEYS[1], 0, now - 60000, 'limit', 0, 10)) do forget(host) end
redis.pcall('persist', KEYS[1])
redis.pcall('persist', KEYS[2])
local since = math.min(now, tonumber(redis.call('get', KEYS[3])) or now)
local first, last = string.match(redis.call('hget', KEYS[2], 'clock') or '', '^(%d+) (%d+)$')
if last and math.abs(now - last) < 3500 then since = math.min(since, first) end
redis.call('set', KEYS[3], since, 'px', 3500)
redis.call('hset', KEYS[2], 'clock', string.format('%.0f %.0f', since, now))
if redis.call('zcard', KEYS[1]) == 0 then redis.call('hdel', KEYS[2], 'clock') end
local stored, pauses = redis.call('hgetall', KEYS[4]), {}
for i = 1, #stored, 2 do pauses[stored[i]] = tonumber(stored[i + 1]) end
for name, value in pairs(cjson.decode(ARGV[3])) do
  if value > (pauses[name] or 0) then redis.call('hset', KEYS[4], name, value) end
end

local restart = tonumber(redis.call('get', KEYS[5])) or 0
if tonumber(ARGV[4]) > restart then redis.call('set', KEYS[5], ARGV[4]) end

local result = {now, redis.call('zcount', KEYS[1], now - 5000, '+inf'), restart, stored}
for k = 6, #KEYS do
  local at = 4 * (k - 5) + 1
  local free, keep, want, is_lease = tonumber(ARGV[at]), tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2]), ARGV[at + 3] == '1'
  local holders = redis.call('hgetall', KEYS[k])
  for i = 1, #holders, 2 do
    local count, ends = string.match(holders[i + 1], '^(%d+) (%d+)$')
    if not count or tonumber(ends) < now then
      redis.call('hdel', KEYS[k], holders[i])
    elseif holders[i] ~= id then
      free = free - count
    end
  end
  if is_lease and now - since < 4000 then want = math.min(want, keep) end
  local granted, life = math.max(0, math.min(want, free)), is_lease and 10000 or 3000
  if math.max(granted, keep) == 0 then
    redis.call('hdel', KEYS[k], id)
  else
    redis.call('hset', KEYS[k], id, math.max(granted, keep) .. ' ' .. (now + life))
    redis.pcall('persist', KEYS[k])
  end
  result[#result + 1] = granted
end
return result)";

constexpr const char* peers_script =
    R"(local result, hosts = {}, redis.call('zrevrange', KEYS[1], 0, 1999, 'withscores')
for i = 1, #hosts, 2 do
  result[#result + 1] = {hosts[i], now - hosts[i + 1], string.sub(redis.call('hget', KEYS[2], hosts[i]) or '', 1, 2000)}
end
return result)";

constexpr const char* restart_script =
    R"(now = math.max(now, ARGV[1] + 1, (tonumber(redis.call('get', KEYS[1])) or 0) + 1)
redis.call('zrem', KEYS[2], '')
redis.call('set', KEYS[1], now)
return {now})";

constexpr const char* pause_script = R"(now = math.max(now, ARGV[1] + 1)
for _, value in ipairs(redis.call('hvals', KEYS[1])) do now = math.max(now, math.floor((tonumber(value) or 0) / 2) + 1) end
redis.call('zrem', KEYS[2], '')
redis.call('hset', KEYS[1], ARGV[2], 2 * now + ARGV[3])
return {now})";

std::int64_t number_of(const redisReply& reply, long long most = 1LL << 45) {
    return std::clamp(reply.type == REDIS_REPLY_INTEGER ? reply.integer
                                                        : config::parse_integer(text_of(reply)).value_or(0),
                      0LL, most);
}

auto as_time(std::function<void(std::optional<std::int64_t>)> done) {
    return [done = std::move(done)](const redisReply* reply) {
        done(reply ? std::optional(number_of(*reply->element[0])) : std::nullopt);
    };
}

} // namespace

void Store::run(const char* script, const std::vector<std::string>& keys,
                const std::vector<std::string>& arguments, std::size_t least_elements,
                const std::function<void(const redisReply*)>& done) {
    std::vector<std::string> command{"EVAL", std::string(clock_script) + script, std::to_string(keys.size())};
    for (const auto& key : keys)
        command.push_back((is_clustered_ ? "{" + prefix_ + "}" : prefix_) + key);
    command.insert(command.end(), arguments.begin(), arguments.end());
    connection_.send(command, [=, this, was_clustered = is_clustered_](const redisReply& reply) {
        // Every host meets this refusal, so all move to the same keys. No earlier version can work there.
        if (reply.type == REDIS_REPLY_ERROR && text_of(reply).find("CROSSSLOT") != std::string_view::npos &&
            !was_clustered) {
            is_clustered_ = true;
            return run(script, keys, arguments, least_elements, done);
        }
        if (reply.type == REDIS_REPLY_ARRAY && reply.elements >= least_elements)
            return done(&reply);
        error_ =
            reply.type == REDIS_REPLY_ERROR ? text_of(reply).substr(0, 200) : "its answer is not Redis's";
        if (queues::is_temporary_error(reply))
            connection_.drop(error_);
        else
            done(nullptr);
    });
}

void Store::beat(const std::string& id, const std::string& summary, const policy::FleetPauses& pauses,
                 std::int64_t restart, const std::vector<policy::Bid>& bids,
                 std::function<void(std::optional<Beat>)> done) {
    std::vector<std::string> keys{"hosts", "summaries", "since", "pauses", "restart"};
    std::vector<std::string> arguments{id, summary, to_line(Archive::write(pauses)), std::to_string(restart)};
    for (const policy::Bid& bid : bids) {
        keys.push_back(bid.name);
        arguments.insert(arguments.end(), {std::to_string(bid.limit), std::to_string(bid.keep),
                                           std::to_string(bid.want), bid.is_lease ? "1" : "0"});
    }
    run(beat_script, keys, arguments, 4 + bids.size(),
        [count = bids.size(), done = std::move(done)](const redisReply* reply) {
            if (!reply)
                return done(std::nullopt);
            Beat beat{number_of(*reply->element[0]),
                      std::max(1, static_cast<int>(number_of(*reply->element[1], 100'000))),
                      number_of(*reply->element[2])};
            const redisReply& stored = *reply->element[3];
            for (std::size_t i = 0; i + 1 < stored.elements && beat.pauses.size() < pause_limit; i += 2)
                beat.pauses[std::string(text_of(*stored.element[i]).substr(0, 64))] =
                    Archive::read<policy::FleetPause>(number_of(*stored.element[i + 1]));
            for (std::size_t i = 0; i < count; ++i)
                beat.granted.push_back(static_cast<int>(number_of(*reply->element[4 + i], 100'000)));
            done(std::move(beat));
        });
}

void Store::peers(std::function<void(std::optional<std::vector<Peer>>)> done) {
    run(peers_script, {"hosts", "summaries"}, {}, 0, [done = std::move(done)](const redisReply* reply) {
        if (!reply)
            return done(std::nullopt);
        std::vector<Peer> peers;
        for (std::size_t i = 0; i < reply->elements; ++i) {
            if (const redisReply& row = *reply->element[i]; row.elements == 3)
                peers.push_back({std::string(text_of(*row.element[0])),
                                 static_cast<Seconds>(number_of(*row.element[1])) / 1000,
                                 std::string(text_of(*row.element[2]))});
        }
        done(std::move(peers));
    });
}

void Store::order_restart(std::int64_t after, std::function<void(std::optional<std::int64_t>)> done) {
    run(restart_script, {"restart", "hosts"}, {std::to_string(after)}, 1, as_time(std::move(done)));
}

void Store::order_pause(const std::string& name, bool paused, std::int64_t after,
                        std::function<void(std::optional<std::int64_t>)> done) {
    run(pause_script, {"pauses", "hosts"}, {std::to_string(after), name, paused ? "1" : "0"}, 1,
        as_time(std::move(done)));
}

} // namespace drover::fleet
