<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Foundation\Application;
use RuntimeException;

/** Releases the locks of an attempt or a scheduled task whose processes are gone. */
final class Locks
{
    public function __construct(private Application $app)
    {
    }

    /**
     * Throws unless each lock is known to be free. Laravel releases a lock only if it finds it with this owner. One
     * that it does not find may still be held in a place that the job had switched to, such as a tenant's database.
     *
     * @param array<string, string> $request
     * @return array<string, int>
     */
    public function release(array $request): array
    {
        $locks = json_decode($request['locks'], true, 3, JSON_THROW_ON_ERROR);
        $unknown = 0;
        foreach ($locks as $lock) {
            $store = $this->app['cache']->store($lock['store']);
            $released = $store->restoreLock($lock['key'], $lock['owner'])->release();
            $hasExpired = $lock['seconds'] > 0 && time() > $lock['taken'] + $lock['seconds'];
            if (!$released && !$hasExpired) {
                $unknown++;
            }
        }
        if ($unknown > 0) {
            throw new RuntimeException('it does not own one of the locks');
        }

        return ['count' => count($locks)];
    }

    /**
     * Frees a task's overlap mutex, as OverlapMutex has described it, unless another start of the task owns it by now.
     *
     * @param array<string, mixed> $request
     * @return array<string, bool>
     */
    public function mutex(array $request): array
    {
        $cache = $this->app['cache']->store($request['store'] ?: null);
        if ($request['is_lock']) {
            return ['freed' => (bool) $cache->restoreLock($request['name'], $request['owner'])->release()];
        }

        return ['freed' => $cache->get($request['name']) === $request['owner'] && $cache->forget($request['name'])];
    }
}
