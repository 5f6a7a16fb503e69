<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Queue\Job;

/**
 * What one pop has come to while classes are held.
 *
 * @phpstan-type Report array{group: int, class: string, jobs: int, is_total: bool, set_aside?: int}
 * @phpstan-type Take array{queue: string, group: int, class: string, untried: bool}
 */
final class HeldPop
{
    public ?Job $job = null;
    public bool $jobWasHeld = false;
    /** It has stopped before it came to a job or to the queue's end. */
    public bool $hasMore = false;
    /** @var list<Report> For each group that it has touched. Unless `is_total`, `jobs` is a change. */
    public array $reports = [];

    /** Whether another pop may find a job where this one has found none. */
    public function isWorthRepeating(): bool
    {
        return $this->hasMore || array_sum(array_column($this->reports, 'set_aside')) > 0;
    }
}
