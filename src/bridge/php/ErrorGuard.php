<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Throwable;

/** Laravel takes an error in a listener for the job's own, so nothing that Drover does around a job may throw. */
final class ErrorGuard
{
    /** Returns the action's result, or null if it throws. */
    public static function run(Closure $action): mixed
    {
        try {
            return $action();
        } catch (Throwable) {
            return null;
        }
    }

    /** Wraps a listener so that it neither throws nor returns a value, since a result can stop other listeners. */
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
