<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Database\Connection;
use Illuminate\Database\Query\Builder;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Support\Str;
use PDO;
use RuntimeException;

/**
 * Reads and changes the queue's table. Its queries need only the index on `queue` that Laravel's migration makes.
 *
 * @phpstan-import-type Depth from Driver
 */
final class DatabaseDriver extends Driver
{
    public const POLL = 0.25;

    /** One reading counts at most ROWS waiting rows over all queues, but up to ROWS_FOR_EACH in each regardless. */
    private const ROWS = 10_000;
    private const ROWS_FOR_EACH = 50;

    /** The most queues in one statement. SQLite allows 500, and every database is slow to plan a long statement. */
    private const QUEUES_AT_ONCE = 100;

    private ?int $queuesWithWork = null;
    /** @var array<string, int> */
    private array $delayed = [];
    private int $delayedAt = 0;
    /** @var array<string, DatabaseHolds> By queue. The probe keeps only those with held rows. */
    private array $holds = [];

    public function holdsClasses(): bool
    {
        return DatabaseHolds::suits($this->queue);
    }

    public function popPastHeldJobs(string $queue, array $rules, ?array $take): HeldPop
    {
        // A pattern may give a worker any number of queues in its life.
        $this->holds = array_slice($this->holds, -self::QUEUES_AT_ONCE, null, true);

        return $this->holdsOf($queue)->pop($rules['classes'], $take);
    }

    private function holdsOf(string $queue): DatabaseHolds
    {
        return $this->holds[$queue] ??= new DatabaseHolds($this->queue, $this->queue->getQueue($queue));
    }

    public function reservation(Job $job): array
    {
        $row = $job instanceof DatabaseJob ? ProtectedAccess::get($job->getJobRecord(), 'record') : null;
        $ticket = ['id' => $row?->id, 'attempts' => $row?->attempts, 'created_at' => $row?->created_at];

        return [$row === null ? '' : (string) json_encode($ticket), $this->retryAfter()];
    }

    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        [$ticket] = $this->reservation($job);
        $this->reservedRow($ticket)->update([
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
        if (count($queues) > self::QUEUES_AT_ONCE) {
            $queues = $this->queuesWithRows($queues);
        }
        $limit = max(self::ROWS_FOR_EACH, intdiv(self::ROWS, max(1, $this->queuesWithWork ?? count($queues))));
        $isInUse = static fn (DatabaseHolds $holds): bool => $holds->isInUse();
        $this->holds = array_filter(array_intersect_key($this->holds, array_flip($queues)), $isInUse);
        $withHeldRows = array_map('strval', array_keys($this->holds));
        foreach ($this->plainDepths(array_values(array_diff($queues, $withHeldRows)), $limit) as $depth) {
            $mayHaveBlockedRows = $depth['waiting'] > 0 && $this->blockedClasses !== [];
            if ($mayHaveBlockedRows || QueueRows::isGroup($depth['oldest'] ?? 0)) {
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
     * Reads all the queues at once, and takes held rows for waiting ones.
     *
     * @param list<string> $queues
     * @return iterable<Depth>
     */
    private function plainDepths(array $queues, int $limit): iterable
    {
        $now = time();
        $expired = $now - $this->retryAfter();
        $waiting = $this->table()->select('available_at')
            ->whereRaw("((reserved_at is null and available_at <= $now) or reserved_at <= $expired)");
        // Delayed rows are counted only among a queue's first rows, since a full count might read a million rows to
        // find none. No decision depends on the count, so most readings keep the last one.
        $countsDelayed = $now - $this->delayedAt >= 2;
        $first = $this->firstRowsSql($this->table()->select('available_at', 'reserved_at'), $limit);
        $delayed = "(select count(*) from ($first) d where reserved_at is null and available_at > $now)";
        $later = $countsDelayed ? $delayed : '0';
        $columns = "$later as later, count(*) as waiting, min(available_at) as oldest";
        $rows = $this->selectForEach($queues, "$columns from ({$this->firstRowsSql($waiting, $limit)}) w");
        $this->queuesWithWork = count(array_filter($rows, static fn (object $row): bool => $row->waiting > 0));
        if ($countsDelayed) {
            $counts = array_map('intval', array_column($rows, 'later', 'n'));
            ksort($counts);
            $this->delayed = array_combine($queues, $counts);
            $this->delayedAt = $now;
        }
        foreach ($rows as $row) {
            $queue = $queues[$row->n];
            $count = (int) $row->waiting;
            yield [
                'queue' => $queue,
                'waiting' => $count,
                'oldest' => (int) $row->oldest,
                'capped' => $count >= $limit,
                'delayed' => $this->delayed[$queue] ?? 0,
            ];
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

    /**
     * Runs the same select for each queue. A row's column `n` is the index of its queue in `$queues`.
     *
     * @param list<string> $queues
     * @param string $sql What follows `select`, with `?` for the queue.
     * @return list<object>
     */
    private function selectForEach(array $queues, string $sql): array
    {
        $rows = [];
        foreach (array_chunk($queues, self::QUEUES_AT_ONCE, true) as $chunk) {
            $selects = [];
            $names = [];
            foreach ($chunk as $i => $queue) {
                $selects[] = "select $i as n, $sql";
                array_push($names, ...array_fill(0, substr_count($sql, '?'), $this->queue->getQueue($queue)));
            }
            array_push($rows, ...$this->select(implode(' union all ', $selects), $names));
        }

        return $rows;
    }

    /**
     * Gives the SQL for a queue's first rows. The statistics of a queue's table are always stale, so each form is
     * written to keep the planner from reading the whole table.
     */
    private function firstRowsSql(Builder $rows, int $limit): string
    {
        return match ($this->database()->getDriverName()) {
            // This asks for an order that only the index gives, and hides the limit from the planner in a subquery.
            'pgsql' => $rows->whereRaw('queue between ? and ?')->orderBy('queue')->toSql() . " limit (select $limit)",
            'sqlite' => $rows->whereRaw('likelihood(queue = ?, 0.0001)')->limit($limit)->toSql(),
            default => $rows->whereRaw('queue = ?')->limit($limit)->toSql(),
        };
    }

    public function findQueues(array $patterns): array
    {
        $isPostgresOrSqlite = in_array($this->database()->getDriverName(), ['pgsql', 'sqlite'], true);
        if ($isPostgresOrSqlite) {
            // For `distinct` these two would read the whole index, so this skips from name to name, as MySQL does.
            $first = $this->table()->selectRaw('min(queue)')->toSql();
            $sql = "with recursive names(name) as ($first union all select ($first where queue > name) from names"
                . ' where name is not null) select name from names where name is not null';
        } else {
            $sql = $this->table()->select('queue as name')->distinct()->toSql();
        }
        $names = array_map('strval', array_column($this->select($sql, []), 'name'));

        return [$isPostgresOrSqlite ? $names : self::matchCaseToPatterns($names, $patterns), true];
    }

    /**
     * Gives each name the case of the pattern that it matches. Where the collation ignores case, `distinct` may return
     * one row's `Tenant-a` for all the rows of `tenant-a`, and `tenant-*` must still match it.
     *
     * @param list<string> $names
     * @param list<string> $patterns
     * @return list<string>
     */
    private static function matchCaseToPatterns(array $names, array $patterns): array
    {
        foreach ($patterns as $pattern) {
            $regex = '/^' . str_replace('\*', '(.*)', preg_quote($pattern, '/')) . '$/iu';
            $format = strtr($pattern, ['%' => '%%', '*' => '%s']);
            foreach ($names as $i => $name) {
                $names[$i] = preg_match($regex, $name, $parts) ? vsprintf($format, array_slice($parts, 1)) : $name;
            }
        }

        return $names;
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        $update = fn (): int => $this->reservedRow($ticket)->update(['reserved_at' => time() + 1]);
        $this->withLockedRow($ticket, $update);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        $updatedRows = $this->withLockedRow($ticket, function () use ($ticket, $backoff, $crash): int {
            $change = ['reserved_at' => null, 'available_at' => time() + $backoff];
            $row = $crash === '' ? null : $this->reservedRow($ticket)->first();
            if ($row !== null) {
                $change['payload'] = self::withCrash($row->payload, (int) $row->attempts, $crash);
            }

            return $this->reservedRow($ticket)->update($change);
        });

        return $updatedRows > 0;
    }

    public function deleteReservation(string $queue, string $ticket): bool
    {
        return $this->reservedRow($ticket)->delete() > 0;
    }

    public function backlog(): Backlog
    {
        return new DatabaseBacklog($this, $this->database(), ProtectedAccess::get($this->queue, 'table'));
    }

    /**
     * Throws if another transaction has the row, since to wait for it would hold up every other job's renewal.
     *
     * @param Closure(): int $update
     */
    private function withLockedRow(string $ticket, Closure $update): int
    {
        if ($this->database()->getDriverName() === 'sqlite') {
            return $update();
        }

        return $this->database()->transaction(function () use ($ticket, $update): int {
            $lock = ProtectedAccess::method($this->queue, 'getLockForPopping')?->__invoke() ?? true;
            // An older MySQL or MariaDB cannot skip a locked row, so its wait for one is cut to a second.
            if ($lock === true && in_array($this->database()->getDriverName(), ['mysql', 'mariadb'], true)) {
                $this->database()->unprepared('set session innodb_lock_wait_timeout = 1');
            }
            $lockedId = $this->reservedRow($ticket)->lock($lock)->value('id');
            if ($lockedId !== null) {
                return $update();
            }
            if ($this->reservedRow($ticket)->exists()) {
                throw new RuntimeException("a job's row is locked");
            }

            return 0;
        });
    }

    /** The keys are appended as text, because encoding the payload again could change a number or an empty object. */
    private static function withCrash(string $payload, int $attempt, string $cause): string
    {
        $job = json_decode($payload, true);
        $crashes = ($job['drover:attempt'] ?? null) === $attempt - 1 ? $job['drover:crashes'] + 1 : 1;
        $marks = json_encode(['drover:crashes' => $crashes, 'drover:attempt' => $attempt, 'drover:cause' => $cause]);
        $end = isset($job['drover:crashes']) ? strrpos($payload, ',"drover:crashes":') : strrpos($payload, '}');

        return $end ? substr($payload, 0, $end) . ',' . substr((string) $marks, 1) : $payload;
    }

    /** Each pop counts an attempt, so a reservation that has passed to another worker does not match. */
    private function reservedRow(string $ticket): Builder
    {
        return $this->table()->useWritePdo()->where(json_decode($ticket, true))->whereNotNull('reserved_at');
    }

    /**
     * Reads from the primary, since a replica would lag, and keeps the query from the app's log and listeners.
     *
     * @param list<string> $bindings
     * @return list<object>
     */
    private function select(string $sql, array $bindings): array
    {
        $this->database()->unsetEventDispatcher();
        $this->database()->disableQueryLog();

        $select = fn (): array => $this->database()->select($sql, $bindings, false);
        if ($this->database()->getDriverName() !== 'pgsql') {
            return $select();
        }

        // PostgreSQL's JIT would take seconds over a union, and without a timeout a statement would outlive a probe
        // that is killed. The settings last for one transaction, since a pooler may share the session.
        return $this->database()->transaction(function () use ($select): array {
            $jit = version_compare($this->database()->getPdo()->getAttribute(PDO::ATTR_SERVER_VERSION), '11') >= 0;
            $this->database()->unprepared('set local statement_timeout = 60000' . ($jit ? '; set local jit = 0' : ''));

            return $select();
        });
    }

    private function retryAfter(): int
    {
        return (int) ProtectedAccess::get($this->queue, 'retryAfter');
    }

    private function table(): Builder
    {
        return $this->database()->table(ProtectedAccess::get($this->queue, 'table'));
    }

    private function database(): Connection
    {
        return $this->queue->getDatabase();
    }
}
