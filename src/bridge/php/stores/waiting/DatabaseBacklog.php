<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Database\Connection;
use Illuminate\Database\Query\Builder;

/** A queue's waiting jobs are its rows that are not reserved. Their ids give their order. */
final class DatabaseBacklog implements Backlog
{
    private const IDS_AT_ONCE = 5000;
    /** With six values for each, this many rows stay below every database's limit for one statement. */
    private const ROWS_AT_ONCE = 150;
    private const BYTES_AT_ONCE = 1 << 20;
    private const DEADLOCK_TRIES = 5;

    public function __construct(private DatabaseDriver $driver, private Connection $database, private string $table)
    {
    }

    public function place(): string
    {
        return "database {$this->database->getName()} $this->table";
    }

    public function queues(): array
    {
        return $this->driver->findQueues([])[0];
    }

    public function isSameQueue(string $one, string $other): bool
    {
        return $one === $other;
    }

    public function size(string $queue): int
    {
        return $this->rows()->where('queue', $queue)->count();
    }

    public function chunks(string $queue, string $state, bool $toChange): iterable
    {
        foreach ($state === '' && !$toChange ? [WaitingJob::READY, WaitingJob::DELAYED] : [$state] as $each) {
            $rows = $this->waitingRows()->where('queue', $queue);
            if ($each !== '') {
                $now ??= time();
                $rows->where('available_at', $each === WaitingJob::READY ? '<=' : '>', $now);
            }
            foreach ($this->idsOf($rows) as $ids) {
                yield $this->load($ids, $queue);
            }
        }
    }

    /**
     * Rows that are added meanwhile are left out, so that this ends however fast the app pushes.
     *
     * @return iterable<list<int>> As many as are loaded at once.
     */
    private function idsOf(Builder $rows): iterable
    {
        $length = $this->database->getDriverName() === 'sqlsrv' ? 'len' : 'length';
        $rows->select('id')->selectRaw("$length(payload) as bytes")->where('id', '<=', (int) $this->rows()->max('id'));
        $rows->orderBy('id')->limit(self::IDS_AT_ONCE);
        $sizes = [];
        do {
            $sizes = (clone $rows)->where('id', '>', array_key_last($sizes) ?? 0)->pluck('bytes', 'id')->all();
            $chunk = [];
            $bytes = 0;
            foreach ($sizes as $id => $size) {
                $chunk[] = (int) $id;
                $bytes += $size;
                if (count($chunk) === self::ROWS_AT_ONCE || $bytes >= self::BYTES_AT_ONCE) {
                    yield $chunk;
                    $chunk = [];
                    $bytes = 0;
                }
            }
            yield $chunk;
        } while (count($sizes) === self::IDS_AT_ONCE);
    }

    /**
     * @param list<int> $ids
     * @return array<int, WaitingJob> By id.
     */
    private function load(array $ids, string $queue): array
    {
        $jobs = [];
        foreach ($this->waitingRows()->whereIntegerInRaw('id', $ids)->orderBy('id')->get() as $row) {
            $isHeld = QueueRows::isGroup((int) $row->available_at);
            $due = $isHeld ? null : (int) $row->available_at;
            $job = new WaitingJob($this->driver->connection, $queue, $row->payload, $due);
            $job->position = (int) $row->id;
            $job->isHeld = $isHeld;
            $job->attempts = (int) $row->attempts;
            $job->createdAt = (int) $row->created_at;
            $jobs[$job->position] = $job;
        }

        return $jobs;
    }

    public function remove(array $jobs): array
    {
        return $this->change($jobs, static fn (Builder $rows): int => $rows->delete());
    }

    /** A job keeps its id, and so its place by age among those of the other queue. */
    public function move(array $jobs, string $queue): array
    {
        return $this->change($jobs, static fn (Builder $rows): int => $rows->update(['queue' => $queue]));
    }

    public function makeReady(array $jobs): array
    {
        return $this->change($jobs, static fn (Builder $rows): int => $rows->update(['available_at' => time()]));
    }

    /**
     * Locks the rows, and changes those that no worker has reserved since they were read.
     *
     * @param non-empty-array<int, WaitingJob> $jobs
     * @param Closure(Builder): int $change
     * @return array<int, WaitingJob>
     */
    private function change(array $jobs, Closure $change): array
    {
        $attempt = function () use ($jobs, $change): array {
            $rows = $this->waitingRows()->whereIntegerInRaw('id', array_column($jobs, 'position'));
            // SQLite has no row locks. A write, even of nothing, waits for its lock on the whole file.
            if ($this->isSqlite()) {
                $this->rows()->where('id', 0)->delete();
            }
            $attempts = $rows->lockForUpdate()->pluck('attempts', 'id');
            $isUnchanged = static fn (WaitingJob $job): bool
                => (int) ($attempts[$job->position] ?? -1) === $job->attempts;
            $unchanged = array_filter($jobs, $isUnchanged);
            $change($this->rows()->whereIntegerInRaw('id', array_column($unchanged, 'position')));

            return $unchanged;
        };

        return $this->letOthersWrite(fn (): array => $this->database->transaction($attempt, self::DEADLOCK_TRIES));
    }

    public function push(array $jobs, string $queue): void
    {
        $rowOf = static fn (WaitingJob $job): array => [
            'queue' => $queue,
            'payload' => $job->body,
            'attempts' => $job->attempts ?? 0,
            'reserved_at' => null,
            'available_at' => $job->due ?? time(),
            'created_at' => $job->createdAt ?? time(),
        ];
        $this->letOthersWrite(fn (): bool => $this->rows()->insert(array_map($rowOf, array_values($jobs))));
    }

    /** SQLite does not queue those who wait for its lock, so writes without a gap would keep the workers out. */
    private function letOthersWrite(Closure $write): mixed
    {
        $began = hrtime(true);
        $result = $write();
        if ($this->isSqlite()) {
            usleep(min(20_000, intdiv(hrtime(true) - $began, 1000)));
        }

        return $result;
    }

    private function isSqlite(): bool
    {
        return $this->database->getDriverName() === 'sqlite';
    }

    private function waitingRows(): Builder
    {
        return $this->rows()->whereNull('reserved_at');
    }

    /** On the primary, since a replica would lag. */
    private function rows(): Builder
    {
        return $this->database->table($this->table)->useWritePdo();
    }
}
