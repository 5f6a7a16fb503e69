<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;

/** Lets a run of quick jobs share one check, where each would otherwise pay for its own. */
final class Throttle
{
    private int|float $ranAt = 0;

    public function __construct(private int $milliseconds)
    {
    }

    /** Runs the action, unless one was started within the interval. */
    public function run(Closure $action): void
    {
        if (hrtime(true) - $this->ranAt < $this->milliseconds * 1_000_000) {
            return;
        }
        $this->ranAt = hrtime(true);
        $action();
    }
}
