<?php

declare(strict_types=1);

namespace App\Jobs;

use Closure;
use Illuminate\Cache\RateLimiting\Limit;
use Illuminate\Queue\Middleware\RateLimited;
use Illuminate\Queue\Middleware\ThrottlesExceptions;
use Illuminate\Queue\Middleware\WithoutOverlapping;
use Illuminate\Support\Facades\Cache;
use Illuminate\Support\Facades\Redis;

/** The locks and limits that a job runs under. */
final class Guard
{
    /** @return list<object> */
    public static function middleware(Job $job): array
    {
        $name = $job->plan['name'];

        return match ($job->plan['guard']) {
            'overlap' => [(new WithoutOverlapping($name, self::delay($job)))->expireAfter(self::seconds())],
            'overlap-drop' => [(new WithoutOverlapping($name))->expireAfter(self::seconds())->dontRelease()],
            'overlap-shared' => [(new WithoutOverlapping('shared', 1))->expireAfter(self::seconds())],
            'rate-limited' => [new RateLimited('jobs')],
            'throttles-exceptions' => [(new ThrottlesExceptions(10, 1))->by($name)],
            default => [],
        };
    }

    public static function around(Job $job, Closure $work): void
    {
        $name = $job->plan['name'];
        match ($job->plan['guard']) {
            'cache-lock' => self::lock($job, $work),
            'funnel' => Redis::funnel($name)->limit(1)->releaseAfter(self::seconds())->block(0)
                ->then($work, static fn () => $job->release(self::delay($job))),
            'cache-add' => self::flag($job, $work),
            default => $work(),
        };
    }

    public static function limit(Job $job): Limit
    {
        $limit = Limit::perMinute(1)->by($job->plan['name']);
        // Before Laravel 11 the window is in minutes.
        [$window, $unit] = property_exists($limit, 'decaySeconds') ? ['decaySeconds', 1] : ['decayMinutes', 60];
        $limit->$window = self::seconds() / $unit;

        return $limit;
    }

    /**
     * A second lock, which the kernel frees, shows whether the shared one kept its jobs apart.
     *
     * @return resource|bool false if it did not
     */
    public static function witness(Job $job): mixed
    {
        if ($job->plan['guard'] !== 'overlap-shared') {
            return true;
        }
        $file = fopen(storage_path('witness-' . class_basename($job)), 'ce');

        return flock($file, LOCK_EX | LOCK_NB) ? $file : false;
    }

    private static function lock(Job $job, Closure $work): void
    {
        if (Cache::lock($job->plan['name'], self::seconds())->get($work) === false) {
            $job->release(self::delay($job));
        }
    }

    /** A lock that the app has made for itself. */
    private static function flag(Job $job, Closure $work): void
    {
        if (!Cache::add($job->plan['name'], true, self::seconds())) {
            $job->release(self::delay($job));

            return;
        }
        try {
            $work();
        } finally {
            Cache::forget($job->plan['name']);
        }
    }

    /** None, as by default in Laravel, unless the job has endless tries and would spin. */
    private static function delay(Job $job): int
    {
        return $job->plan['retry_until'] === 'far' ? 1 : 0;
    }

    /** As in a well-made app, a dead run's lock has expired when `retry_after` brings the job back. */
    private static function seconds(): int
    {
        return config('queue.connections.redis.retry_after') - 2;
    }
}
