<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Foundation\Application;

/** The alarm with which Laravel times a job out. It is set anew just before each job. */
final class TimeoutAlarm
{
    /** Reads the timeout that the worker has really set, whichever class or listener chose it. Null without pcntl. */
    public static function secondsLeft(): ?int
    {
        if (!function_exists('pcntl_alarm')) {
            return null;
        }
        $seconds = pcntl_alarm(0);
        pcntl_alarm($seconds);

        return $seconds;
    }

    /** Stops the alarm while the action runs. If the action throws, the job is over, so the alarm stays off. */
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
        if (!function_exists('pcntl_signal_get_handler')) {
            return;
        }
        $laravelHandler = pcntl_signal_get_handler(SIGALRM);
        if (!is_callable($laravelHandler)) {
            return;
        }
        $handler = static function (mixed ...$arguments) use ($action, $laravelHandler): void {
            ErrorGuard::run($action);
            $laravelHandler(...$arguments);
        };
        // The new handler must restart system calls only if Laravel's did. PHP cannot be asked for that setting, so in
        // this one case Laravel's version decides.
        static $restarts;
        $restarts ??= version_compare(Application::VERSION, '9.49', '>=');
        pcntl_signal(SIGALRM, $handler, $restarts);
    }
}
