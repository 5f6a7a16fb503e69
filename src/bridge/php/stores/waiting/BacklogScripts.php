<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * The Lua with which waiting jobs are read and taken on Redis. Each run handles a few jobs, so that Redis goes on
 * serving others.
 */
final class BacklogScripts
{
    /**
     * Pops move every job towards the head. So `locate` looks for a job at its last known index and then backwards. It
     * gives the job's index, or 0 if the job has gone; or, with `true`, the index to go on from in another run.
     *
     * `read` gives at least two jobs if there are that many, and whether they are the last. It asks for a few at a
     * time, since any of them may be large.
     */
    private const FUNCTIONS = <<<'LUA'
        local byte_limit, job_limit = 400000, 200
        local function locate(list, payload, index)
          local bytes, step = 0, 1
          index = math.min(index, redis.call('llen', list) - 1)
          while index >= 0 do
            if bytes > byte_limit then return index, true end
            local from = math.max(0, index - step + 1)
            local window = redis.call('lrange', list, from, index)
            for i = #window, 1, -1 do
              if window[i] == payload then return from + i - 1 end
              bytes = bytes + #window[i] + 300
            end
            index, step = from - 1, math.min(2 * step, 16)
          end
          return 0
        end
        local function read(range, values_of_job, from)
          local values, bytes, jobs, step = {}, 0, 0, 2
          while jobs < 2 or (jobs < job_limit and bytes < byte_limit) do
            local window = range(from + jobs, from + jobs + step - 1)
            for _, value in ipairs(window) do
              values[#values + 1] = value
              bytes = bytes + #value
            end
            if #window < step * values_of_job then return values, 1 end
            jobs, step = jobs + step, math.min(2 * step, 16)
          end
          return values, 0
        end
        local function has_type(key, name)
          return redis.call('type', key).ok == name
        end

        LUA;

    /** The keys are the list and `:delayed`. A key of another type only looks like a queue's. */
    public const SIZES = self::FUNCTIONS . <<<'LUA'
        return {has_type(KEYS[1], 'list') and redis.call('llen', KEYS[1]) or 0,
                has_type(KEYS[2], 'zset') and redis.call('zcard', KEYS[2]) or 0}
        LUA;

    /**
     * Reads the list from the job ARGV[1], which was last at the index ARGV[2]. Gives that job's index, 1 at the list's
     * end, and the jobs. It gives only an index if it must be run again from there.
     */
    public const READ_LIST = self::FUNCTIONS . <<<'LUA'
        local index, is_unfinished = locate(KEYS[1], ARGV[1], tonumber(ARGV[2]))
        if is_unfinished then return {index} end
        local jobs, is_end = read(function(from, to) return redis.call('lrange', KEYS[1], from, to) end, 1, index)
        return {index, is_end, jobs}
        LUA;

    /**
     * Reads the set from the job ARGV[1] or, if that has gone, from its score ARGV[2]. Gives 1 at the set's end, and
     * each job with its score.
     */
    public const READ_SET = self::FUNCTIONS . <<<'LUA'
        local rank = tonumber(redis.call('zscore', KEYS[1], ARGV[1])) == tonumber(ARGV[2])
          and redis.call('zrank', KEYS[1], ARGV[1]) or redis.call('zcount', KEYS[1], '-inf', '(' .. ARGV[2])
        local function range(from, to) return redis.call('zrange', KEYS[1], from, to, 'withscores') end
        local jobs, is_end = read(range, 2, rank)
        return {is_end, jobs}
        LUA;

    /** Where a job goes: nowhere for an empty text, to the end of the list for `ready`, and else to the set. */
    private const DELIVER = <<<'LUA'
        local function deliver(list, delayed, notify, payload, destination)
          if destination == 'ready' then
            redis.call('rpush', list, payload)
            redis.call('rpush', notify, 1)
          elseif destination ~= '' then
            return redis.call('zadd', delayed, 'NX', destination, payload) == 1
          end
          return true
        end

        LUA;

    /** The keys are the list, `:delayed` and `:notify`. The arguments are each job and its destination. */
    public const PUSH = self::DELIVER . <<<'LUA'
        for i = 1, #ARGV, 2 do deliver(KEYS[1], KEYS[2], KEYS[3], ARGV[i], ARGV[i + 1]) end
        return 1
        LUA;

    /**
     * Takes jobs out of a list. The keys are the list, `:notify`, an unused key, and the three of PUSH. The arguments
     * are the first job's last known index, how far the jobs reach from there, and then those of PUSH. It gives the
     * first job's index and the numbers of the jobs taken, or only an index as READ_LIST does.
     *
     * To remove jobs one by one would search the list once for each. So they are overwritten with a marker, which one
     * LREM removes from the nearer end. A script that fails is not rolled back, so it first tries both commands without
     * effect. That also lets it write at maxmemory.
     */
    public const TAKE_FROM_LIST = self::FUNCTIONS . self::DELIVER . <<<'LUA'
        local list, marker = KEYS[1], 'drover:taken'
        redis.call('lrem', KEYS[3], 1, marker)
        local index, is_unfinished = locate(list, ARGV[3], tonumber(ARGV[1]))
        if is_unfinished then return {index} end
        local window = redis.call('lrange', list, index, index + ARGV[2] - 1)
        if window[1] then redis.call('lset', list, index, window[1]) end
        local numbers = {}
        for number = #ARGV / 2 - 1, 1, -1 do
          local payload = ARGV[2 * number + 1]
          numbers[payload] = numbers[payload] or {}
          table.insert(numbers[payload], number)
        end
        local taken, places = {}, {}
        for offset, payload in ipairs(window) do
          local number = numbers[payload] and table.remove(numbers[payload])
          if number and deliver(KEYS[4], KEYS[5], KEYS[6], payload, ARGV[2 * number + 2]) then
            taken[#taken + 1], places[#places + 1] = number, index + offset - 1
          end
        end
        for _, place in ipairs(places) do redis.call('lset', list, place, marker) end
        if #taken > 0 then
          redis.call('lrem', list, 2 * index < redis.call('llen', list) and #taken or -#taken, marker)
          redis.pcall('ltrim', KEYS[2], #taken, -1)
        end
        return {index, taken}
        LUA;

    /**
     * Takes jobs out of the set KEYS[1]. The other keys and the arguments are those of PUSH. It gives the numbers of
     * the jobs taken.
     */
    public const TAKE_FROM_SET = self::DELIVER . <<<'LUA'
        local taken = {}
        redis.call('zrem', KEYS[1], '')
        for number = 1, #ARGV / 2 do
          local payload, destination = ARGV[2 * number - 1], ARGV[2 * number]
          if redis.call('zscore', KEYS[1], payload) then
            if KEYS[1] == KEYS[3] and tonumber(destination) then
              redis.call('zadd', KEYS[1], destination, payload)
              taken[#taken + 1] = number
            elseif deliver(KEYS[2], KEYS[3], KEYS[4], payload, destination) then
              redis.call('zrem', KEYS[1], payload)
              taken[#taken + 1] = number
            end
          end
        end
        return taken
        LUA;
}
