<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** Lets a run of quick jobs share one check, where each would otherwise pay for its own. */
final class Throttle
{
    private int|float $ranAt = 0;

    public function __construct(private int $milliseconds)
    {
    }

    /** True at most once in each interval. */
    public function isDue(): bool
    {
        $now = hrtime(true);
        if ($now - $this->ranAt < $this->milliseconds * 1_000_000) {
            return false;
        }
        $this->ranAt = $now;

        return true;
    }
}
