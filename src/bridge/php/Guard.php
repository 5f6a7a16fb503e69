<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Throwable;

/** Laravel takes an error in a listener for the job's own, so nothing that Drover does around a job may throw. */
final class Guard
{
    /** Null if the action throws. */
    public static function run(Closure $action): mixed
    {
        try {
            return $action();
        } catch (Throwable) {
            return null;
        }
    }

    /** Also returns nothing, since a listener's result can stop the others. */
    public static function listener(Closure $listener): Closure
    {
        return static function (mixed $event) use ($listener): void {
            try {
                $listener($event);
            } catch (Throwable) {
                // The job must run all the same.
            }
        };
    }
}
