#pragma once

// The master runs these itself, or has the probe run them.

#include "bridge/redis_hold_scripts.hpp"

namespace drover::bridge {

/// It follows `hold_functions`. Each queue has four keys: its list, `:delayed`, `:reserved` and `:notify`.
/// The arguments are the time and, for each queue, the patterns of the classes to set aside: JSON, or empty.
///
/// For each queue it gives its waiting jobs, with those that only a pop would move to the list; the next due
/// time; since when the oldest has waited; its delayed jobs; 1 if more jobs wait to be set aside; 1 if the
/// held groups are all listed; and a list with each group's number, jobs and class. A payload has a time only
/// on its first attempt, from Laravel 12.11.
constexpr const char* depth_script = R"(local now = ARGV[1]
local function since(key)
  local head = redis.pcall('lindex', key, 0)
  if type(head) ~= 'string' or #head > 65536 then return 0 end
  local ok, job = pcall(cjson.decode, head)
  if not ok or type(job) ~= 'table' or job.attempts ~= 0 or not tonumber(job.createdAt) then return 0 end
  return tonumber(job.createdAt) + (tonumber(job.delay) or 0)
end
local function sweep(list, delayed, notify, patterns)
  redis.call('zrem', delayed, '')
  local more_are_due = moves_left > 0 and migrate(delayed, list, notify, now)
  local _, has_stopped_early = set_aside(list, delayed, notify, cjson.decode(patterns))
  return has_stopped_early or (more_are_due and redis.call('llen', list) == 0)
end
local function list_groups(rows, delayed, from)
  for _ = 1, math.max(50, 2000 / #KEYS) do
    local score = redis.call('zrangebyscore', delayed, from, '(0', 'withscores', 'limit', 0, 1)[2]
    if not score then return nil end
    local group = math.floor((score - first_score) / group_size)
    add_group(rows, delayed, group)
    from = scores_of(group + 1)
  end
  return from
end
-- Of very many groups it lists the first, and others that change with the time, so that each is seen in the end.
local function held_groups(delayed)
  local rows = {}
  local rest = list_groups(rows, delayed, first_score)
  if rest then list_groups(rows, delayed, math.floor(rest * (now * 0.618 % 1))) end
  return rows, not rest
end
local function read_queue(i)
  -- Where writing is refused, the depth is still told, and the workers set the jobs aside.
  local patterns, is_sweeping = ARGV[(i + 7) / 4], false
  if patterns ~= '' then
    local ok, has_more = pcall(sweep, KEYS[i], KEYS[i + 1], KEYS[i + 3], patterns)
    is_sweeping = ok and has_more
  end
  local waiting, due, delayed, groups, is_whole = redis.call('llen', KEYS[i]), 0, 0, {}, true
  local oldest = waiting > 0 and since(KEYS[i]) or 4e9
  for set = i + 1, i + 2 do
    local members = redis.call('zcard', KEYS[set])
    if members > 0 then
      local count = redis.call('zcount', KEYS[set], '-inf', now)
      if set == i + 1 then
        delayed = members - count
        local held = count > 0 and redis.call('zcount', KEYS[set], first_score, '(0') or 0
        if held > 0 then groups, is_whole = held_groups(KEYS[set]) end
        count = count - held
      end
      if count > 0 then
        waiting = waiting + count
        oldest = math.min(oldest, redis.call('zrangebyscore', KEYS[set], 0, now, 'withscores', 'limit', 0, 1)[2] or 0)
      end
      local score = redis.call('zrangebyscore', KEYS[set], '(' .. now, 4e9, 'withscores', 'limit', 0, 1)[2]
      if score and (due == 0 or tonumber(score) < due) then due = math.ceil(tonumber(score)) end
    end
  end
  if is_sweeping then waiting = 0 end
  return {waiting, due, waiting > 0 and oldest or 0, delayed, is_sweeping and 1 or 0, is_whole and 1 or 0, groups}
end
local result = {}
for i = 1, #KEYS, 4 do
  -- Some hosts bill each command, and an idle queue has no key.
  local is_idle = redis.pcall('exists', KEYS[i], KEYS[i + 1], KEYS[i + 2]) == 0
  local row = is_idle and {0, 0, 0, 0, 0, 1, {}} or read_queue(i)
  for _, value in ipairs(row) do result[#result + 1] = value end
end
return result)";

/// At maxmemory Redis refuses a script whose first write could add data, but not one that has already
/// written. So each script that must work then starts by removing nothing.
constexpr const char* renew_script = R"(redis.call('zrem', KEYS[1], '')
return redis.call('zadd', KEYS[1], 'XX', ARGV[1], ARGV[2]))";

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
redis.call('zrem', KEYS[1], '')
redis.call('zadd', KEYS[2], ARGV[2], payload)
return redis.call('zrem', KEYS[1], ARGV[1]))";

} // namespace drover::bridge
