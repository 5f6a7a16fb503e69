<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Cache\Repository;

/**
 * The worker's cache, with the `queue:restart` stamp hidden. Laravel's worker would quit as soon as the stamp changed.
 * WorkerMonitor reports the change instead, and the master replaces the workers in a roll-out.
 */
final class CacheWithoutRestartSignal extends Repository
{
    public const STAMP = 'illuminate:queue:restart';

    /** @param mixed $key */
    public function get(mixed $key, mixed $default = null): mixed
    {
        return $key === self::STAMP ? null : parent::get($key, $default);
    }
}
