<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Bus\Dispatcher;

/** The bus is where a job's object can be seen, and its handle() be wrapped, inside the job's own middleware. */
final class BusPipes
{
    /** Call before each job, since the app may have replaced the list. */
    public static function add(Closure $pipe): void
    {
        $bus = Container::getInstance()->make(Dispatcher::class);
        if (is_array($pipes = Inside::get($bus, 'pipes')) && !in_array($pipe, $pipes, true)) {
            Inside::set($bus, 'pipes', [...$pipes, $pipe]);
        }
    }
}
