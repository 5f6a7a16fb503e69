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

/** Needs only the index on `queue` that Laravel's migration makes. */
final class DatabaseDriver extends Driver
{
    public const POLL = 0.25;

    /** Waiting rows that one reading counts: in all, and at least for each queue. */
    private const ROWS = 10_000;
    private const ROWS_FOR_EACH = 50;

    /** In one statement. SQLite takes no more than 500, and all are slow to plan a long one. */
    private const QUEUES_AT_ONCE = 100;

    private ?int $queuesWithWork = null;
    /** @var array<string, int> */
    private array $delayed = [];
    private int $delayedAt = 0;

    public function reservation(Job $job): array
    {
        $row = $job instanceof DatabaseJob ? Inside::get($job->getJobRecord(), 'record') : null;
        $ticket = ['id' => $row?->id, 'attempts' => $row?->attempts, 'created_at' => $row?->created_at];

        return [$row === null ? '' : (string) json_encode($ticket), $this->retryAfter()];
    }

    public function putBack(Job $job, string $queue, string $body): bool
    {
        $change = ['reserved_at' => null, 'available_at' => time() + 1, 'attempts' => $job->attempts() - 1];
        $this->reserved($this->reservation($job)[0])->update($change + ['payload' => $body]);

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
            $queues = $this->withRows($queues);
        }
        $limit = max(self::ROWS_FOR_EACH, intdiv(self::ROWS, max(1, $this->queuesWithWork ?? count($queues))));
        [$now, $expired] = [time(), time() - $this->retryAfter()];
        $waiting = $this->table()->select('available_at')
            ->whereRaw("((reserved_at is null and available_at <= $now) or reserved_at <= $expired)");
        // Delayed rows are counted only among a queue's first, since there may be none behind a million others. No
        // decision hangs on them, so most readings keep the last count.
        $countsDelayed = $now - $this->delayedAt >= 2;
        $first = $this->firstOf($this->table()->select('available_at', 'reserved_at'), $limit);
        $delayed = "(select count(*) from ($first) d where reserved_at is null and available_at > $now)";
        $rows = $this->selectForEach($queues, ($countsDelayed ? $delayed : '0') . ' as later, count(*) as waiting,'
            . " min(available_at) as oldest from ({$this->firstOf($waiting, $limit)}) w");
        $this->queuesWithWork = count(array_filter($rows, static fn (object $row): bool => $row->waiting > 0));
        if ($countsDelayed) {
            $counts = array_map('intval', array_column($rows, 'later', 'n'));
            ksort($counts);
            [$this->delayed, $this->delayedAt] = [array_combine($queues, $counts), $now];
        }
        foreach ($rows as $row) {
            [$queue, $count] = [$queues[$row->n], (int) $row->waiting];
            yield ['queue' => $queue, 'waiting' => $count, 'oldest' => (int) $row->oldest]
                + ['capped' => $count >= $limit, 'delayed' => $this->delayed[$queue] ?? 0];
        }
    }

    /**
     * Listing the names costs a step in the index for each queue that has a row, and nothing for the rest.
     *
     * @param list<string> $queues
     * @return list<string>
     */
    private function withRows(array $queues): array
    {
        // A collation may ignore case, accents and trailing spaces.
        $fold = static fn (string $name): string => strtolower(rtrim(mb_check_encoding($name, 'ASCII')
            ? $name
            : Str::ascii($name)));
        $found = array_flip(array_map($fold, $this->find([])[0]));
        $hasRows = fn (string $queue): bool => isset($found[$fold($this->queue->getQueue($queue))]);

        return array_values(array_filter($queues, $hasRows));
    }

    /**
     * Each row has its queue's place as `n`.
     *
     * @param list<string> $queues
     * @param string $sql What follows `select`, with `?` for the queue.
     * @return list<object>
     */
    private function selectForEach(array $queues, string $sql): array
    {
        $rows = [];
        foreach (array_chunk($queues, self::QUEUES_AT_ONCE, true) as $some) {
            [$selects, $names] = [[], []];
            foreach ($some as $i => $queue) {
                $selects[] = "select $i as n, $sql";
                array_push($names, ...array_fill(0, substr_count($sql, '?'), $this->queue->getQueue($queue)));
            }
            array_push($rows, ...$this->select(implode(' union all ', $selects), $names));
        }

        return $rows;
    }

    /** A queue's statistics are always stale, so the planner is kept from reading the whole table. */
    private function firstOf(Builder $rows, int $limit): string
    {
        return match ($this->database()->getDriverName()) {
            // An order that only the index gives, and a limit that the planner cannot see.
            'pgsql' => $rows->whereRaw('queue between ? and ?')->orderBy('queue')->toSql() . " limit (select $limit)",
            'sqlite' => $rows->whereRaw('likelihood(queue = ?, 0.0001)')->limit($limit)->toSql(),
            default => $rows->whereRaw('queue = ?')->limit($limit)->toSql(),
        };
    }

    public function find(array $patterns): array
    {
        $first = $this->table()->selectRaw('min(queue)')->toSql();
        // MySQL skips from name to name in the index by itself. These two would read all of it.
        $sql = in_array($this->database()->getDriverName(), ['pgsql', 'sqlite'], true)
            ? "with recursive names(name) as ($first union all select ($first where queue > name) from names"
                . ' where name is not null) select name from names where name is not null'
            : $this->table()->select('queue as name')->distinct()->toSql();

        $names = array_map('strval', array_column($this->select($sql, []), 'name'));
        $foldsCase = !in_array($this->database()->getDriverName(), ['pgsql', 'sqlite'], true);

        return [$foldsCase ? self::respelt($names, $patterns) : $names, true];
    }

    /**
     * Where the collation ignores case, one row's `Tenant-a` stands for every `tenant-a`.
     *
     * @param list<string> $names
     * @param list<string> $patterns
     * @return list<string>
     */
    private static function respelt(array $names, array $patterns): array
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
        $this->withRow($ticket, fn (): int => $this->reserved($ticket)->update(['reserved_at' => time() + 1]));
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        return $this->withRow($ticket, function () use ($ticket, $backoff, $crash): int {
            $change = ['reserved_at' => null, 'available_at' => time() + $backoff];
            if ($crash !== '' && ($row = $this->reserved($ticket)->first()) !== null) {
                $change['payload'] = self::withCrash($row->payload, (int) $row->attempts, $crash);
            }

            return $this->reserved($ticket)->update($change);
        }) > 0;
    }

    /**
     * Throws if another transaction has the row, since to wait for it would hold up every other job's renewal.
     *
     * @param Closure(): int $update
     */
    private function withRow(string $ticket, Closure $update): int
    {
        if ($this->database()->getDriverName() === 'sqlite') {
            return $update();
        }

        return $this->database()->transaction(function () use ($ticket, $update): int {
            $lock = Inside::method($this->queue, 'getLockForPopping')?->__invoke() ?? true;
            // An older server cannot skip a locked row.
            if ($lock === true && in_array($this->database()->getDriverName(), ['mysql', 'mariadb'], true)) {
                $this->database()->unprepared('set session innodb_lock_wait_timeout = 1');
            }
            if ($this->reserved($ticket)->lock($lock)->value('id') !== null) {
                return $update();
            }

            return $this->reserved($ticket)->exists() ? throw new RuntimeException("a job's row is locked") : 0;
        });
    }

    /** The marks go at the end as text, so that no number or empty object of the job's is encoded anew. */
    private static function withCrash(string $payload, int $attempt, string $cause): string
    {
        $job = json_decode($payload, true);
        $crashes = ($job['drover:attempt'] ?? null) === $attempt - 1 ? $job['drover:crashes'] + 1 : 1;
        $marks = json_encode(['drover:crashes' => $crashes, 'drover:attempt' => $attempt, 'drover:cause' => $cause]);
        $end = isset($job['drover:crashes']) ? strrpos($payload, ',"drover:crashes":') : strrpos($payload, '}');

        return $end ? substr($payload, 0, $end) . ',' . substr((string) $marks, 1) : $payload;
    }

    /** Each pop counts an attempt, so a reservation that has passed to another worker does not match. */
    private function reserved(string $ticket): Builder
    {
        return $this->table()->useWritePdo()->where(json_decode($ticket, true))->whereNotNull('reserved_at');
    }

    /**
     * From the primary, where a replica would lag; and unseen by the app's query log.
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

        // JIT would take seconds over a union, and a statement would outlive a probe that is killed. The settings
        // last for one transaction, since a pooler may share the session.
        return $this->database()->transaction(function () use ($select): array {
            $jit = version_compare($this->database()->getPdo()->getAttribute(PDO::ATTR_SERVER_VERSION), '11') >= 0;
            $this->database()->unprepared('set local statement_timeout = 60000' . ($jit ? '; set local jit = 0' : ''));

            return $select();
        });
    }

    private function retryAfter(): int
    {
        return (int) Inside::get($this->queue, 'retryAfter');
    }

    private function table(): Builder
    {
        return $this->database()->table(Inside::get($this->queue, 'table'));
    }

    private function database(): Connection
    {
        return $this->queue->getDatabase();
    }
}
