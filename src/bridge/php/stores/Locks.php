<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Foundation\Application;
use RuntimeException;

/** Releases the locks that LockTracker has listed for an attempt whose processes are gone. */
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
            throw new RuntimeException('it does not own one of them');
        }

        return ['count' => count($locks)];
    }
}
