<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;

/** Runs an action when it goes out of scope. */
final class Deferred
{
    public function __construct(private Closure $action)
    {
    }

    public function __destruct()
    {
        ($this->action)();
    }
}
