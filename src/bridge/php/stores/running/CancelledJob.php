<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job as JobContract;
use Illuminate\Queue\Jobs\Job;

/** Stands in for a job whose worker has been killed, so that Laravel can fail it in its usual way. */
final class CancelledJob extends Job implements JobContract
{
    public function __construct(
        Container $container,
        string $connection,
        string $queue,
        private string $id,
        private string $body,
        private int $attempt,
    ) {
        $this->container = $container;
        $this->connectionName = $connection;
        $this->queue = $queue;
    }

    public function getJobId(): string
    {
        return $this->id;
    }

    public function getRawBody(): string
    {
        return $this->body;
    }

    public function attempts(): int
    {
        return $this->attempt;
    }
}
