#include "fleet/store.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include "base/archive.hpp"
#include "base/text.hpp"
#include "config/values.hpp"
#include "policy/fleet/holds.hpp"
#include "policy/handover.hpp"

namespace drover::policy {

void serialize(Archive& archive, FleetPause& pause) {
    std::int64_t number = 2 * pause.at + (pause.paused ? 1 : 0);
    archive.whole(number);
    if (archive.is_reading())
        pause = {number / 2, number % 2 == 1};
}

void serialize(Archive& archive, FleetHold& hold) {
    archive.whole(hold.target);
    archive.field("at", hold.at);
    archive.field("until", hold.until);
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

local held, holds = redis.call('hgetall', KEYS[6]), {}
for i = 1, #held, 2 do
  local at, ends = string.match(held[i + 1], '^(%d+) (%d+)$')
  if at and tonumber(ends) > now - ARGV[6] then holds[held[i]] = tonumber(at) else redis.call('hdel', KEYS[6], held[i]) end
end
for name, value in pairs(cjson.decode(ARGV[5])) do
  if tonumber(string.match(value, '^%d+')) > (holds[name] or 0) then redis.call('hset', KEYS[6], name, value) end
end

-- A lease is a count and its end. That of a rate goes on with such a pair for each batch of starts.
local function share_of(lease)
  local count, ends, batches = string.match(lease, '^(%d+) (%d+)(.*)$')
  if count and tonumber(ends) >= now then return tonumber(count) end
  local starts = 0
  for jobs, expires in string.gmatch(batches or '', ' (%d+) (%d+)') do
    if tonumber(expires) >= now then starts = starts + jobs end
  end
  return starts
end
local function lease_of(count, life, rate)
  local period, batches = string.match(rate, '^(%d+)(.*)$')
  local lease = count .. ' ' .. (now + life)
  if period == '0' then return lease end
  for jobs, time_left in string.gmatch(batches, ' (%d+) (%d+)') do
    lease, count = lease .. ' ' .. jobs .. ' ' .. (now + time_left), count - jobs
  end
  return lease .. ' ' .. math.max(0, count) .. ' ' .. (now + life + period)
end

local asked, questions = redis.call('hgetall', KEYS[7]), {}
for i = 1, #asked, 2 do
  local at, text = string.match(asked[i + 1], '^(%d+) (.*)$')
  if not at or math.abs(now - at) > 5000 then
    redis.call('hdel', KEYS[7], asked[i])
  elseif #questions < 100 and #text < 20000 then
    questions[#questions + 1] = {asked[i], text}
  end
end

local live = redis.call('zcount', KEYS[1], now - 5000, '+inf')
local silent = redis.call('zcount', KEYS[1], 0, now - 10001)
local result = {now, live, restart, stored, held, questions, silent}
for k = 8, #KEYS do
  local at = 5 * (k - 8) + 7
  local free, keep, want, is_lease = tonumber(ARGV[at]), tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2]), ARGV[at + 3] == '1'
  local holders = redis.call('hgetall', KEYS[k])
  for i = 1, #holders, 2 do
    local count = share_of(holders[i + 1])
    if count == 0 then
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
    redis.call('hset', KEYS[k], id, lease_of(math.max(granted, keep), ARGV[2] == '' and 0 or life, ARGV[at + 4]))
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

/// In the hash `holds`, a field is a pool, a queue and a class, each on a line. Its value is the order's time
/// and its end.
constexpr const char* hold_script = R"(now = math.max(now, ARGV[1] + 1)
for _, value in ipairs(redis.call('hvals', KEYS[1])) do now = math.max(now, (tonumber(string.match(value, '^%d+')) or 0) + 1) end
redis.call('zrem', KEYS[2], '')
local value = string.format('%.0f %.0f', now, math.min(now + ARGV[2], ARGV[3]))
for i = 4, #ARGV do redis.call('hset', KEYS[1], ARGV[i], value) end
return {now})";

/// In the hash `questions`, a field is a question's id. Its value is the time and the text. The answers are a
/// list that is named by that id. Both scripts first remove nothing, so that they work at maxmemory.
constexpr const char* ask_script = R"(redis.call('zrem', KEYS[2], '')
redis.call('hset', KEYS[1], ARGV[1], string.format('%.0f ', now) .. ARGV[2])
return {})";

constexpr const char* answer_script = R"(redis.call('zrem', KEYS[2], '')
redis.call('rpush', KEYS[1], ARGV[1])
redis.call('pexpire', KEYS[1], 30000)
return {})";

constexpr const char* take_answers_script = R"(local answers, bytes = {}, 0
while bytes < 500000 and #answers < 1000 do
  local answer = redis.call('lpop', KEYS[1])
  if not answer then break end
  answers[#answers + 1], bytes = string.sub(answer, 1, 3300000), bytes + #answer
end
return answers)";

constexpr const char* withdraw_script = R"(redis.call('hdel', KEYS[1], ARGV[1])
return {})";

std::vector<Question> parse_questions(const redisReply& list) {
    constexpr std::size_t longest_id = 64;
    std::vector<Question> questions;
    for (std::size_t i = 0; i < list.elements; ++i) {
        if (const redisReply& row = *list.element[i]; row.elements == 2)
            questions.push_back({std::string(text_of(*row.element[0]).substr(0, longest_id)),
                                 std::string(text_of(*row.element[1]))});
    }
    return questions;
}

std::string field_of(const policy::HoldTarget& target) {
    return join({target.pool, target.queue, target.job_class}, "\n");
}

std::string encode_holds(const std::vector<policy::FleetHold>& holds) {
    Json fields = Json::object();
    for (const auto& hold : holds)
        fields[field_of(hold.target)] = fmt::format("{} {}", hold.at, hold.until);
    return to_line(fields);
}

std::string encode_rate(const policy::Bid& bid) {
    auto text = fmt::format("{:.0f}", 1000 * bid.period);
    for (const auto& batch : bid.starts)
        text += fmt::format(" {} {:.0f}", batch.jobs, 1000 * batch.time_left + 1);
    return text;
}

/// Leaves out what no master can have written.
std::vector<policy::FleetHold> parse_holds(const redisReply& hash) {
    constexpr std::size_t longest_field = 600;
    std::vector<policy::FleetHold> holds;
    for (std::size_t i = 0; i + 1 < hash.elements; i += 2) {
        const auto field = text_of(*hash.element[i]);
        const auto names = split(field.substr(0, longest_field), '\n');
        const auto times = split(text_of(*hash.element[i + 1]).substr(0, 64), ' ');
        const auto time = [&](std::size_t n) {
            return std::clamp<std::int64_t>(config::parse_integer(times.at(n)).value_or(0), 0,
                                            policy::no_end);
        };
        if (names.size() == 3 && times.size() == 2 && field.size() <= longest_field &&
            printable_lines(field) == field)
            holds.push_back({{names[0], names[1], names[2]}, time(0), time(1)});
    }
    return holds;
}

std::int64_t number_of(const redisReply& reply, long long most = 1LL << 45) {
    return std::clamp(reply.type == REDIS_REPLY_INTEGER ? reply.integer
                                                        : config::parse_integer(text_of(reply)).value_or(0),
                      0LL, most);
}

auto as_time(Store::OnOrdered done) {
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
        error_ = reply.type == REDIS_REPLY_ERROR ? text_of(reply).substr(0, 200)
                                                 : "its answer is not in the Redis protocol";
        if (queues::is_temporary_error(reply))
            connection_.drop(error_);
        else
            done(nullptr);
    });
}

void Store::beat(const std::string& id, const std::string& summary, const policy::Membership& membership,
                 const std::vector<policy::Bid>& bids, std::function<void(std::optional<Beat>)> done) {
    std::vector<std::string> keys{"hosts", "summaries", "since", "pauses", "restart", "holds", "questions"};
    std::vector<std::string> arguments{id,
                                       summary,
                                       to_line(Archive::write(membership.pauses)),
                                       std::to_string(membership.restart_seen),
                                       encode_holds(membership.holds),
                                       std::to_string(policy::hold_memory)};
    for (const policy::Bid& bid : bids) {
        keys.push_back(bid.name);
        arguments.insert(arguments.end(),
                         {std::to_string(bid.limit), std::to_string(bid.keep), std::to_string(bid.want),
                          bid.is_lease ? "1" : "0", encode_rate(bid)});
    }
    run(beat_script, keys, arguments, 7 + bids.size(),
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
            beat.holds = parse_holds(*reply->element[4]);
            beat.questions = parse_questions(*reply->element[5]);
            beat.silent_hosts = static_cast<int>(number_of(*reply->element[6], 100'000));
            for (std::size_t i = 0; i < count; ++i)
                beat.granted.push_back(static_cast<int>(number_of(*reply->element[7 + i], 100'000)));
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

void Store::order_restart(std::int64_t after, OnOrdered done) {
    run(restart_script, {"restart", "hosts"}, {std::to_string(after)}, 1, as_time(std::move(done)));
}

void Store::order_pause(const std::string& name, bool paused, std::int64_t after, OnOrdered done) {
    run(pause_script, {"pauses", "hosts"}, {std::to_string(after), name, paused ? "1" : "0"}, 1,
        as_time(std::move(done)));
}

void Store::order_hold(const std::vector<policy::HoldTarget>& targets, std::int64_t length,
                       std::int64_t after, OnOrdered done) {
    std::vector arguments{std::to_string(after), std::to_string(length), std::to_string(policy::no_end)};
    std::ranges::transform(targets, std::back_inserter(arguments), field_of);
    run(hold_script, {"holds", "hosts"}, arguments, 1, as_time(std::move(done)));
}

void Store::ask(const Question& question, std::function<void()> on_refused) {
    run(ask_script, {"questions", "hosts"}, {question.id, question.text}, 0,
        [on_refused = std::move(on_refused)](const redisReply* reply) {
            if (!reply)
                on_refused();
        });
}

void Store::withdraw(const std::string& question) {
    run(withdraw_script, {"questions"}, {question}, 0, [](const redisReply*) {});
}

void Store::answer(const std::string& question, const std::string& text) {
    run(answer_script, {"answers:" + question, "hosts"}, {text}, 0, [](const redisReply*) {});
}

void Store::take_answers(const std::string& question, std::function<void(std::vector<std::string>)> done) {
    run(take_answers_script, {"answers:" + question}, {}, 0,
        [done = std::move(done)](const redisReply* reply) {
            std::vector<std::string> answers;
            for (std::size_t i = 0; reply && i < reply->elements; ++i)
                answers.emplace_back(text_of(*reply->element[i]));
            done(std::move(answers));
        });
}

} // namespace drover::fleet
