<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Foundation\Application;
use RuntimeException;

/** Refuses a retry that Laravel would accept, and that would end with no record and no run. */
final class RetryCheck
{
    /** These run a job inside the process that pushes it, or drop it. A payload that is pushed to them is lost. */
    private const DRIVERS_WITHOUT_QUEUE = ['sync', 'null', 'deferred', 'background'];

    private ?Batches $batches = null;

    public function __construct(private Application $app)
    {
    }

    /** @throws RuntimeException */
    public function check(object $job): void
    {
        $connection = (string) $job->connection;
        $driver = $connection === 'null' ? 'null' : $this->app['config']["queue.connections.$connection.driver"];
        if ($driver === null) {
            throw new RuntimeException("the app no longer has the connection `$connection`; the record stays");
        }
        if (in_array($driver, self::DRIVERS_WITHOUT_QUEUE, true)) {
            throw new RuntimeException(
                "it failed on the connection `$connection`, which has no queue to put it in; the record stays",
            );
        }
        $batch = JobTies::read(new Payload($job->payload))->batch;
        if ($batch === null) {
            return;
        }
        $this->batches ??= new Batches($this->app);
        if ($this->batches->isCancelled($batch)) {
            throw new RuntimeException(
                "its batch $batch is cancelled, so the job would be skipped; the record stays. If the job does not "
                . 'heed that, use `php artisan queue:retry`',
            );
        }
    }
}
