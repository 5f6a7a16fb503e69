<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Database\Connection;
use Illuminate\Queue\DatabaseQueue;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Support\Str;
use ReflectionMethod;

/** The queues in a table of the app's database. The classes in `database/` have the SQL. */
final class DatabaseDriver extends Driver
{
    public const POLL = 0.25;

    private ?QueueTable $table = null;
    private ?ReservedRows $reservedRows = null;
    /** @var array<string, DatabaseHolds> By queue. The probe keeps only those with held rows. */
    private array $holds = [];
    private bool $hasManyQueues = false;
    /** Null until the first job, and false where it does not suit. */
    private QuickDelete|false|null $quickDelete = null;

    public function pop(?callable $pop, string $queue, int $index): ?Job
    {
        $job = parent::pop($pop, $queue, $index);
        if ($job instanceof DatabaseJob) {
            ErrorGuard::run(fn () => $this->quickDelete()?->attachTo($job));
        }

        return $job;
    }

    private function quickDelete(): ?QuickDelete
    {
        $this->quickDelete ??= QuickDelete::suits($this->queue, $this->lockForPopping())
            ? new QuickDelete($this->queue, $this->tableInSql())
            : false;

        return $this->quickDelete ?: null;
    }

    public function holdsClasses(): bool
    {
        return DatabaseHolds::suits($this->queue);
    }

    public function popPastHeldJobs(string $queue, array $rules, ?array $take): HeldPop
    {
        // A pattern may give a worker any number of queues in its life.
        $this->holds = array_slice($this->holds, -QueueTable::QUEUES_AT_ONCE, null, true);

        return $this->holdsOf($queue)->pop($rules['classes'], $take);
    }

    private function holdsOf(string $queue): DatabaseHolds
    {
        return $this->holds[$queue] ??= new DatabaseHolds($this->queue, $this->queue->getQueue($queue));
    }

    public function reservation(Job $job): array
    {
        $row = $job instanceof DatabaseJob ? ProtectedAccess::get($job->getJobRecord(), 'record') : null;

        return [$row === null ? '' : ReservedRows::ticketOf($row), $this->retryAfter()];
    }

    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        [$ticket] = $this->reservation($job);
        $this->reservedRows()->update($ticket, [
            'reserved_at' => null,
            'available_at' => time() + $delay,
            'attempts' => $job->attempts() - 1,
            'payload' => $body,
        ]);

        return true;
    }

    public function reconnect(): bool
    {
        $this->database()->disconnect();

        return true;
    }

    public function depths(array $queues): iterable
    {
        $this->hasManyQueues = count($queues) > QueueTable::QUEUES_AT_ONCE;
        if ($this->hasManyQueues) {
            $queues = $this->queuesWithRows($queues);
        }
        $limit = $this->table()->rowLimit(count($queues));
        $isInUse = static fn (DatabaseHolds $holds): bool => $holds->isInUse();
        $this->holds = array_filter(array_intersect_key($this->holds, array_flip($queues)), $isInUse);
        $withHeldRows = array_map('strval', array_keys($this->holds));
        foreach ($this->table()->depths(array_values(array_diff($queues, $withHeldRows)), $limit) as $depth) {
            if (QueueTable::involvesHolds($depth, $this->blockedClasses)) {
                $withHeldRows[] = $depth['queue'];
            } else {
                yield $depth;
            }
        }
        foreach ($withHeldRows as $queue) {
            yield ['queue' => $queue] + $this->holdsOf($queue)->depth($this->blockedClasses, $limit);
        }
    }

    /**
     * Leaves out the queues that have no row. That is cheaper than counting each: listing the names costs one step in
     * the index for each queue that has a row, and nothing for the rest.
     *
     * @param list<string> $queues
     * @return list<string>
     */
    private function queuesWithRows(array $queues): array
    {
        [$names] = $this->findQueues([]);
        $found = array_flip(array_map(static fn (string $name): string => self::normalize($name), $names));
        $hasRows = fn (string $queue): bool => isset($found[self::normalize($this->queue->getQueue($queue))]);

        return array_values(array_filter($queues, $hasRows));
    }

    /** Removes what a collation may ignore in a name: case, accents and trailing spaces. */
    private static function normalize(string $name): string
    {
        $ascii = mb_check_encoding($name, 'ASCII') ? $name : Str::ascii($name);

        return strtolower(rtrim($ascii));
    }

    public function findQueues(array $patterns): array
    {
        return [$this->table()->names($patterns), true];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        $this->reservedRows()->renew($ticket);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        return $this->reservedRows()->handBack($ticket, $backoff, $crash);
    }

    public function lightProbeSettings(): ?array
    {
        $renamesQueues = $this->forwardsQueues()
            || (new ReflectionMethod($this->queue, 'getQueue'))->class !== DatabaseQueue::class;
        if ($renamesQueues || $this->hasManyQueues || $this->holds !== [] || $this->blockedClasses !== []) {
            return null;
        }
        require_once __DIR__ . '/database/ConnectionSettings.php';
        $connection = ConnectionSettings::of($this->app, $this->database(), $this->tableInSql());

        return $connection === null ? null : [
            'connection' => $connection,
            'retry_after' => $this->retryAfter(),
            'default_queue' => $this->queue->getQueue(null),
            'lock' => $this->lockForPopping(),
        ];
    }

    public function deleteReservation(string $queue, string $ticket): bool
    {
        return $this->reservedRows()->delete($ticket);
    }

    public function backlog(): Backlog
    {
        return new DatabaseBacklog($this, $this->database(), ProtectedAccess::get($this->queue, 'table'));
    }

    /** Its queries are kept from the app's log and listeners. */
    private function table(): QueueTable
    {
        $database = $this->database();
        $database->unsetEventDispatcher();
        $database->disableQueryLog();
        $nameInTable = Closure::fromCallable([$this->queue, 'getQueue']);

        return $this->table ??= new QueueTable($database, $this->tableInSql(), $this->retryAfter(), $nameInTable);
    }

    private function reservedRows(): ReservedRows
    {
        $lock = fn (): string|bool => $this->lockForPopping();

        return $this->reservedRows ??= new ReservedRows($this->database(), $this->tableInSql(), $lock);
    }

    /** @return string|true */
    private function lockForPopping(): string|bool
    {
        return ProtectedAccess::method($this->queue, 'getLockForPopping')?->__invoke() ?? true;
    }

    private function tableInSql(): string
    {
        return $this->database()->getQueryGrammar()->wrapTable(ProtectedAccess::get($this->queue, 'table'));
    }

    private function retryAfter(): int
    {
        return (int) ProtectedAccess::get($this->queue, 'retryAfter');
    }

    private function database(): Connection
    {
        return $this->queue->getDatabase();
    }
}
