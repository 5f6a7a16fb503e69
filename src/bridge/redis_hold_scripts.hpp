#pragma once

// Holding jobs on Redis. A held job lies in its queue's `:delayed` set with a score below 0, so a stock
// worker finds it due. The score is -2^52 + group * 2^32 + its place in the group, and a group comes from a
// hash of the class. Jobs in Redis have such scores, so this is a stored format.

namespace drover::bridge {

/// The start of the two scripts that know of held jobs.
constexpr const char* hold_functions = R"lua(local first_score, group_size = -2^52, 2^32
local moves_left = 250
local function class_of(payload)
  local ok, job = pcall(cjson.decode, payload)
  if not ok or type(job) ~= 'table' or type(job.attempts) ~= 'number' then return nil end
  local name = type(job.displayName) == 'string' and job.displayName or job.job
  return type(name) == 'string' and name:sub(1, 300) or nil
end
local function matches(pattern, name)
  local star = pattern:find('*', 1, true)
  if not star then return pattern == name end
  if name:sub(1, star - 1) ~= pattern:sub(1, star - 1) then return false end
  local at = star
  for part in pattern:sub(star + 1):gmatch('([^*]*)%*') do
    local _, last = name:find(part, at, true)
    if not last then return false end
    at = last + 1
  end
  local tail = pattern:match('[^*]*$')
  return #name - at + 1 >= #tail and name:sub(#name - #tail + 1) == tail
end
local function matches_any(patterns, name)
  for _, pattern in ipairs(patterns) do
    if matches(pattern, name) then return true end
  end
  return false
end
local function scores_of(group)
  return first_score + group * group_size, first_score + (group + 1) * group_size - 1
end
local function first_of(delayed, group)
  local low, high = scores_of(group)
  return redis.call('zrangebyscore', delayed, low, high, 'limit', 0, 1)[1]
end
-- Names with numbers in them may be countless, so those that differ only in these share a group, unless a rule
-- names them exactly.
local function group_name(patterns, name)
  for _, pattern in ipairs(patterns) do
    if pattern == name then return name end
  end
  if name:find('^[%w_\\@]+$') or name:find('Closure (', 1, true) then return name end
  return (name:gsub('%w+', function(word) return word:find('%d') and '' end))
end
-- Two names may have one hash, so a name takes the first of four numbers that no other has.
local function find_group(delayed, name)
  local hash, free = tonumber(redis.sha1hex(name):sub(1, 5), 16), nil
  for step = 0, 3 do
    local group = (hash + step) % 2^20
    local payload = first_of(delayed, group)
    local class = payload and class_of(payload) or ''
    if payload and (class == name or group_name({}, class) == name) then return group end
    if not payload then free = free or group end
  end
  return free or hash
end
local function add_group(rows, delayed, group)
  local payload = first_of(delayed, group)
  rows[#rows + 1] = group
  rows[#rows + 1] = redis.call('zcount', delayed, scores_of(group))
  rows[#rows + 1] = payload and class_of(payload) or ''
end
-- Laravel's migration, less the held jobs. Returns whether more may be due.
local function migrate(set, list, notify, now)
  local moved = 0
  for _, range in ipairs({{'-inf', first_score - 1}, {0, now}}) do
    for _, payload in ipairs(redis.call('zrangebyscore', set, range[1], range[2], 'limit', 0, 250)) do
      redis.call('rpush', list, payload)
      redis.call('zrem', set, payload)
      redis.call('rpush', notify, 1)
      moved = moved + 1
    end
  end
  return moved >= 250
end
-- A set would merge equal payloads, so a repeated one gets white space that spells its score.
local function add_held(delayed, score, payload)
  while redis.call('zadd', delayed, 'NX', score, payload) == 0 do
    local blanks = {}
    for digit = 0, 31 do blanks[digit + 1] = math.floor(score / 2^digit) % 2 == 0 and ' ' or '\t' end
    payload = payload .. table.concat(blanks)
  end
end
-- Moves jobs from the head of the list for as long as they match. Returns how many for each group, and
-- whether it has stopped early to let Redis serve others.
local function set_aside(list, delayed, notify, patterns)
  local moved, groups, scores = {}, {}, {}
  while true do
    local payload = redis.call('lindex', list, 0)
    local class = payload and class_of(payload)
    if not class or not matches_any(patterns, class) then return moved, false end
    if moves_left <= 0 then return moved, true end
    moves_left = moves_left - 1 - #payload / 16384
    local name = group_name(patterns, class)
    groups[name] = groups[name] or find_group(delayed, name)
    local group = groups[name]
    if not scores[group] then
      local low, high = scores_of(group)
      scores[group] = redis.call('zrevrangebyscore', delayed, high, low, 'withscores', 'limit', 0, 1)[2] or low
    end
    scores[group] = scores[group] + 1
    add_held(delayed, scores[group], payload)
    redis.call('lpop', list)
    redis.call('lpop', notify)
    moved[group] = (moved[group] or 0) + 1
  end
end
)lua";

/// A worker's pop while classes are held. The keys are the list, `:delayed`, `:reserved` and `:notify`. The
/// arguments are the time; the reservation's end; 1 if reservations expire; the patterns, as JSON; the
/// group and class of a permit, or two empty texts; and 1 if the permit prefers a job that has had no
/// attempt.
///
/// It gives the job and its reserved form, or two empty texts; 1 for a job that was held; 1 if more jobs wait
/// to be set aside; and for each group that it has touched, its number, its jobs, its class and how many are
/// new.
constexpr const char* hold_pop_script = R"lua(local list, delayed, reserved, notify = unpack(KEYS)
local result = {'', '', 0, 0}
local function reserve(payload)
  local job = cjson.decode(payload)
  job.attempts = job.attempts + 1
  result[1], result[2] = payload, cjson.encode(job)
  redis.call('zadd', reserved, ARGV[2], result[2])
end
-- In a name that is not valid UTF-8, the master has put U+FFFD for each bad byte.
local function is_permitted(name)
  local function ascii(text) return (text:gsub('[\128-\255]', '')) end
  return name == ARGV[6] or (ARGV[6]:find('\239\191\189') and ascii(name) == ascii(ARGV[6]))
end
local function first_untried(group)
  local low, high = scores_of(group)
  local bytes = 0
  for place = 0, 499 do
    local payload = redis.call('zrangebyscore', delayed, low, high, 'limit', place, 1)[1]
    if not payload or bytes > 2^22 then return nil end
    if payload:find('"attempts":0', 1, true) and is_permitted(class_of(payload) or '') then return payload end
    bytes = bytes + #payload
  end
end

redis.call('zrem', delayed, '')
local more_are_due = migrate(delayed, list, notify, ARGV[1])
if ARGV[3] == '1' then more_are_due = migrate(reserved, list, notify, ARGV[1]) or more_are_due end

local permitted = tonumber(ARGV[5])
if permitted then
  local payload = ARGV[7] == '1' and first_untried(permitted) or first_of(delayed, permitted)
  if payload and is_permitted(class_of(payload) or '') then
    redis.call('zrem', delayed, payload)
    reserve(payload)
    result[3] = 1
  end
  add_group(result, delayed, permitted)
  result[#result + 1] = 0
  if payload then
    result[4] = 1 - result[3]
    return result
  end
end

local moved, has_stopped_early = set_aside(list, delayed, notify, cjson.decode(ARGV[4]))
for group, jobs in pairs(moved) do
  add_group(result, delayed, group)
  result[#result + 1] = jobs
end
local payload = not has_stopped_early and redis.call('lpop', list)
if payload then
  reserve(payload)
  redis.call('lpop', notify)
end
result[4] = (has_stopped_early or more_are_due) and 1 or 0
return result)lua";

} // namespace drover::bridge
