<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** What became of one job on one side. */
final class Fate
{
    /** From worst to best. */
    public const ENDS = ['vanished', 'queued', 'failed', 'completed'];

    /**
     * @param string $end one of ENDS, or `refused` if the broker did not take the job
     * @param int $runs of its side effect
     * @param list<string> $wrongValues
     * @param bool $wasTold whether its failed() ran to the end
     */
    public function __construct(
        public readonly string $end,
        public readonly int $runs = 0,
        public readonly array $wrongValues = [],
        public readonly bool $wasTold = false,
    ) {
    }

    public function rank(): int
    {
        return (int) array_search($this->end, self::ENDS, true);
    }

    public function __toString(): string
    {
        $wrong = $this->wrongValues === [] ? '' : ', with ' . json_encode($this->wrongValues);

        return "$this->end after $this->runs " . ($this->runs === 1 ? 'run' : 'runs') . $wrong;
    }
}
