<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Jobs\RedisJob;
use Illuminate\Queue\LuaScripts;
use Illuminate\Queue\RedisQueue;
use Illuminate\Support\Carbon;
use ReflectionMethod;

/**
 * Pops in one request where Laravel needs three. Two of Laravel's move the jobs that have come due, and mostly find
 * none. This script looks for such jobs, and leaves the pop to Laravel if there are any. So the order stays the same.
 */
final class RedisPop
{
    private const HORIZON_QUEUE = 'Laravel\Horizon\RedisQueue';
    private const HORIZON_EVENT = 'Laravel\Horizon\Events\JobReserved';
    /** Of Laravel's script for a pop, which has been the same from version 8 to 13. Another may need other keys. */
    private const KNOWN_CHECKSUM = '8538c742';
    /** Laravel's script follows it. An error, as for a key of the wrong type, counts as a due job. */
    private const LOOK_FOR_DUE_JOBS = <<<'LUA'
        local function has_due(set) return next(redis.pcall('zrangebyscore', set, '-inf', ARGV[2], 'limit', 0, 1)) end
        if redis.pcall('exists', KEYS[2], KEYS[4]) ~= 0 and (has_due(KEYS[2]) or has_due(KEYS[4])) then return 1 end

        LUA;

    private ?string $script = null;

    public function __construct(private RedisQueue $queue)
    {
        if (hash('crc32b', LuaScripts::pop()) === self::KNOWN_CHECKSUM && self::suits($queue)) {
            $this->script = self::LOOK_FOR_DUE_JOBS . LuaScripts::pop();
        }
    }

    /** False for a package's queue that pops in its own way, which a script of ours would skip. */
    public static function suits(RedisQueue $queue): bool
    {
        foreach (['pop', 'retrieveNextJob', 'migrate', 'migrateExpiredJobs'] as $method) {
            if (!in_array((new ReflectionMethod($queue, $method))->class, [RedisQueue::class, self::HORIZON_QUEUE])) {
                return false;
            }
        }

        return true;
    }

    /** @param Closure(): ?Job $laravelPop */
    public function pop(string $name, string $key, Closure $laravelPop): ?Job
    {
        if ($this->script === null) {
            return $laravelPop();
        }
        $now = $this->now();
        $expiry = $now + (int) ProtectedAccess::get($this->queue, 'retryAfter');
        $keys = [$key, "$key:reserved", "$key:notify", "$key:delayed"];
        /** @var mixed $redis Its eval() takes other arguments than that of phpredis, which it is declared to mix in. */
        $redis = $this->queue->getConnection();
        $result = $redis->eval($this->script, count($keys), ...$keys, ...[$expiry, $now]);
        if ($result === 1) {
            return $laravelPop();
        }

        return empty($result[1]) ? null : $this->makeJob($name, $result[0], $result[1]);
    }

    /** By the app's clock, as Laravel's own pop has it. */
    public function now(): int
    {
        return Carbon::hasTestNow() ? Carbon::now()->getTimestamp() : time();
    }

    public function makeJob(string $name, string $payload, string $reserved): RedisJob
    {
        $container = ProtectedAccess::get($this->queue, 'container');
        $fullName = $this->queue->getQueue($name);
        if (is_a($this->queue, self::HORIZON_QUEUE)) {
            $event = $container->make(self::HORIZON_EVENT, ['payload' => $reserved]);
            ProtectedAccess::method($this->queue, 'event')?->__invoke($fullName, $event);
        }

        return new RedisJob($container, $this->queue, $payload, $reserved, $this->queue->getConnectionName(), $name);
    }
}
