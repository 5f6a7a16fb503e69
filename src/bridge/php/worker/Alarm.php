<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Foundation\Application;

/** The alarm with which Laravel times a job out. It is set anew just before each job. */
final class Alarm
{
    /** What the worker has really set, whichever class or listener has decided it. Null without pcntl. */
    public static function secondsLeft(): ?int
    {
        if (!function_exists('pcntl_alarm')) {
            return null;
        }
        $seconds = pcntl_alarm(0);
        pcntl_alarm($seconds);

        return $seconds;
    }

    /** If the action throws, the job is over and the alarm stays off. */
    public static function suspendFor(Closure $action): void
    {
        $seconds = function_exists('pcntl_alarm') ? pcntl_alarm(0) : 0;
        $action();
        if ($seconds > 0) {
            pcntl_alarm($seconds);
        }
    }

    /** Runs the action ahead of Laravel's handler, which fails the job and then kills the worker. */
    public static function onTimeout(Closure $action): void
    {
        if (!function_exists('pcntl_signal_get_handler') || !is_callable($own = pcntl_signal_get_handler(SIGALRM))) {
            return;
        }
        $handler = static function (mixed ...$arguments) use ($action, $own): void {
            Guard::run($action);
            $own(...$arguments);
        };
        // PHP cannot tell whether a handler restarts system calls, so this one case goes by the version.
        static $restarts;
        $restarts ??= version_compare(Application::VERSION, '9.49', '>=');
        pcntl_signal(SIGALRM, $handler, $restarts);
    }
}
