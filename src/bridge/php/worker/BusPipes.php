<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Bus\Dispatcher;

/**
 * Adds a pipe to Laravel's command bus. A pipe is given the job's object and wraps its handle(), and runs inside the
 * job's own middleware.
 */
final class BusPipes
{
    /** Call before each job, since the app may have replaced the list. */
    public static function add(Closure $pipe): void
    {
        $app = Container::getInstance();
        // The container's own way to an instance is slow.
        $instances = ProtectedAccess::get($app, 'instances');
        $bus = $instances[$app->getAlias(Dispatcher::class)] ?? $app->make(Dispatcher::class);
        $pipes = ProtectedAccess::get($bus, 'pipes');
        if (is_array($pipes) && !in_array($pipe, $pipes, true)) {
            ProtectedAccess::set($bus, 'pipes', [...$pipes, $pipe]);
        }
    }
}
