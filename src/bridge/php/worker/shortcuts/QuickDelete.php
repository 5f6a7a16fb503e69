<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Queue\DatabaseQueue;
use Illuminate\Queue\Jobs\DatabaseJob;
use ReflectionMethod;

/**
 * Deletes a finished job's row in one statement, at the same moment as Laravel would. Laravel needs four: it begins a
 * transaction, locks the row, deletes it and commits. This object takes the queue's place inside the job, and passes
 * every other call on.
 */
final class QuickDelete
{
    /** @param string $table As it stands in SQL. */
    public function __construct(public DatabaseQueue $queue, private string $table)
    {
    }

    /**
     * Laravel's way is kept for a package's own delete, and for a server on which a pop waits for locked rows. There
     * the order of the locks decides which side loses a deadlock.
     */
    public static function suits(DatabaseQueue $queue, string|bool $lockForPopping): bool
    {
        $popsPastLocks = $lockForPopping === 'FOR UPDATE SKIP LOCKED';

        return (new ReflectionMethod($queue, 'deleteReserved'))->class === DatabaseQueue::class
            && ($popsPastLocks || $queue->getDatabase()->getDriverName() === 'sqlite');
    }

    public function attachTo(DatabaseJob $job): void
    {
        if ($job::class === DatabaseJob::class && is_int($job->getJobId())) {
            ProtectedAccess::set($job, 'database', $this);
        }
    }

    public static function queueOf(DatabaseJob $job): DatabaseQueue
    {
        $queue = ProtectedAccess::get($job, 'database');

        return $queue instanceof self ? $queue->queue : $queue;
    }

    /** The statement is not prepared, which would cost one or two more round trips. */
    public function deleteReserved(mixed $queue, int $id): void
    {
        $this->queue->getDatabase()->unprepared("delete from $this->table where id = $id");
    }

    /** @param list<mixed> $arguments */
    public function __call(string $method, array $arguments): mixed
    {
        return $this->queue->$method(...$arguments);
    }
}
