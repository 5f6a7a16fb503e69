<?php

declare(strict_types=1);

namespace App;

use Illuminate\Queue\RedisQueue;

/** Stands still just before the pop that would take a job, so that Redis can be frozen at exactly that point. */
final class HeldQueue extends RedisQueue
{
    /** @return array<mixed> */
    protected function retrieveNextJob($queue, $block = true)
    {
        $ledger = app(Ledger::class);
        $rounds = $ledger->find('hold pops');
        if ($rounds !== [] && $this->getConnection()->llen($queue) > 0) {
            $ledger->holdFor(end($rounds)['value']);
        }

        return parent::retrieveNextJob($queue, $block);
    }
}
