<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Console\Scheduling\CacheEventMutex;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Contracts\Cache\LockProvider;
use Illuminate\Contracts\Cache\Repository;
use ReflectionClass;

/**
 * The mutex of withoutOverlapping(). Laravel 10 and later keep it as a lock with a random owner, where the store has
 * locks. Otherwise it is a cache entry, of which Laravel asks only whether it is there.
 */
final class OverlapMutex
{
    /**
     * Call it once the task has taken its mutex. An entry is given a value that only this start has.
     *
     * @return array<string, mixed> what the master needs to free it. Empty if that would not be safe.
     */
    public static function claim(Event $task): array
    {
        // Behind sudo the task's processes cannot be found, so nothing tells that they are gone.
        if (!$task->withoutOverlapping || !$task->mutex instanceof CacheEventMutex || $task->user) {
            return [];
        }
        $cache = self::cacheOf($task->mutex);
        $seconds = (int) ($task->expiresAt * 60);
        $isLock = self::isLock($task->mutex);
        $owner = $isLock ? self::holder($task) : null;
        if (!$isLock && $cache->get($task->mutexName()) === true) {
            $owner = 'drover-' . bin2hex(random_bytes(8));
            $cache->put($task->mutexName(), $owner, $seconds);
        }

        return [
            'store' => (string) $task->mutex->store,
            'mutex' => $task->mutexName(),
            'owner' => (string) $owner,
            'is_lock' => $isLock,
            'expires' => time() + ($seconds > 0 ? $seconds : 86400),
        ];
    }

    /** Null if it is free. */
    public static function holder(Event $task): ?string
    {
        if (!$task->mutex instanceof CacheEventMutex) {
            return $task->mutex->exists($task) ? '' : null;
        }
        $cache = self::cacheOf($task->mutex);
        $store = $cache->getStore();
        $holder = $store instanceof LockProvider && self::isLock($task->mutex)
            ? ProtectedAccess::method($store->lock($task->mutexName()), 'getCurrentOwner')?->__invoke()
            : $cache->get($task->mutexName());

        return $holder ? (string) $holder : null;
    }

    private static function cacheOf(CacheEventMutex $mutex): Repository
    {
        return $mutex->cache->store($mutex->store);
    }

    private static function isLock(CacheEventMutex $mutex): bool
    {
        $store = self::cacheOf($mutex)->getStore();
        $usesLocks = ProtectedAccess::method($mutex, 'shouldUseLocks');
        if ($usesLocks !== null) {
            return $usesLocks($store);
        }
        // The first releases that used locks did not have that method yet.
        $source = file_get_contents((string) (new ReflectionClass(CacheEventMutex::class))->getFileName());

        return $store instanceof LockProvider && str_contains((string) $source, 'LockProvider');
    }
}
