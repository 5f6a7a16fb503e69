#pragma once

// The master runs these itself, or has the probe run them.

namespace drover::bridge {

/// For each queue: its waiting jobs, with those that only a pop would move to the list; the next due time;
/// since when the oldest has waited; and its delayed jobs. A payload has a time only on its first attempt,
/// from Laravel 12.11.
constexpr const char* depth_script = R"(local function since(key)
  local head = redis.pcall('lindex', key, 0)
  if type(head) ~= 'string' or #head > 65536 then return 0 end
  local ok, job = pcall(cjson.decode, head)
  if not ok or type(job) ~= 'table' or job.attempts ~= 0 or not tonumber(job.createdAt) then return 0 end
  return tonumber(job.createdAt) + (tonumber(job.delay) or 0)
end
local result = {}
for i = 1, #KEYS, 3 do
  local waiting, due, delayed = redis.call('llen', KEYS[i]), 0, 0
  local oldest = waiting > 0 and since(KEYS[i]) or 4e9
  for set = i + 1, i + 2 do
    local members = redis.call('zcard', KEYS[set])
    if members > 0 then
      local count = redis.call('zcount', KEYS[set], '-inf', ARGV[1])
      if set == i + 1 then delayed = members - count end
      if count > 0 then
        waiting = waiting + count
        oldest = math.min(oldest, redis.call('zrangebyscore', KEYS[set], '-inf', ARGV[1], 'withscores', 'limit', 0, 1)[2])
      end
      local score = redis.call('zrangebyscore', KEYS[set], '(' .. ARGV[1], 4e9, 'withscores', 'limit', 0, 1)[2]
      if score and (due == 0 or tonumber(score) < due) then due = math.ceil(tonumber(score)) end
    end
  end
  result[#result + 1] = waiting
  result[#result + 1] = due
  result[#result + 1] = waiting > 0 and oldest or 0
  result[#result + 1] = delayed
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
