<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Foundation\Application;
use RuntimeException;

/** Releases the locks of an attempt whose processes are gone. See Claims. */
final class Locks
{
    public function __construct(private Application $app)
    {
    }

    /**
     * Throws unless each is known to be free. Laravel releases only a lock that still has this owner, and one that has
     * not may be in a place that the job had switched to, such as a tenant's database.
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
            $unknown += $released || $hasExpired ? 0 : 1;
        }

        return $unknown === 0 ? ['count' => count($locks)] : throw new RuntimeException('it does not own one of them');
    }
}
