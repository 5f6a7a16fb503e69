<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Cache\Repository;

/** The worker's cache, less the `queue:restart` stamp: the master rolls that out, so that no worker just quits. */
final class StampHidingCache extends Repository
{
    public const STAMP = 'illuminate:queue:restart';

    /** @param mixed $key */
    public function get(mixed $key, mixed $default = null): mixed
    {
        return $key === self::STAMP ? null : parent::get($key, $default);
    }
}
