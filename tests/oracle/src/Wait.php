<?php

declare(strict_types=1);

namespace Drover\Oracle;

use Closure;
use RuntimeException;

final class Wait
{
    /** Returns whether the condition came true in time. */
    public static function until(Closure $condition, float $seconds): bool
    {
        $deadline = microtime(true) + $seconds;
        while (!$condition()) {
            if (microtime(true) > $deadline) {
                return false;
            }
            usleep(100_000);
        }

        return true;
    }

    public static function for(string $what, Closure $condition): void
    {
        if (!self::until($condition, 90)) {
            throw new RuntimeException("gave up waiting for $what");
        }
    }
}
