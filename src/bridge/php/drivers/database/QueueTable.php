<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Database\Connection;
use PDO;

/**
 * Reads the depth and the names of the queues in the jobs table. It needs none of Laravel's classes, so that a light
 * probe can use it too, and only the index on `queue` that Laravel's migration makes.
 *
 * @phpstan-import-type Depth from Driver
 */
final class QueueTable
{
    /** The most queues in one statement. SQLite allows 500, and every database is slow to plan a long statement. */
    public const QUEUES_AT_ONCE = 100;

    /** One reading counts at most ROWS waiting rows over all queues, but up to ROWS_FOR_EACH in each regardless. */
    private const ROWS = 10_000;
    private const ROWS_FOR_EACH = 50;

    private ?int $queuesWithWork = null;
    /** @var array<string, int> */
    private array $delayed = [];
    private int $delayedAt = 0;

    /**
     * @param string $table As it stands in SQL.
     * @param Closure(string): string $nameInTable
     */
    public function __construct(
        private Connection|LightConnection $database,
        private string $table,
        private int $retryAfter,
        private Closure $nameInTable,
    ) {
    }

    /** How many rows of each queue the next reading may count. */
    public function rowLimit(int $queues): int
    {
        return max(self::ROWS_FOR_EACH, intdiv(self::ROWS, max(1, $this->queuesWithWork ?? $queues)));
    }

    /**
     * Reads all the queues at once, and takes held rows for waiting ones.
     *
     * @param list<string> $queues
     * @return iterable<Depth>
     */
    public function depths(array $queues, int $limit): iterable
    {
        $now = time();
        $expired = $now - $this->retryAfter;
        $isWaiting = "((reserved_at is null and available_at <= $now) or reserved_at <= $expired)";
        // Delayed rows are counted only among a queue's first rows, since a full count might read a million rows to
        // find none. No decision depends on the count, so most readings keep the last one.
        $countsDelayed = $now - $this->delayedAt >= 2;
        $first = $this->firstRowsSql('available_at, reserved_at', '', $limit);
        $delayed = "(select count(*) from ($first) d where reserved_at is null and available_at > $now)";
        $later = $countsDelayed ? $delayed : '0';
        $waiting = $this->firstRowsSql('available_at', "$isWaiting and ", $limit);
        $columns = "$later as later, count(*) as waiting, min(available_at) as oldest";
        $rows = $this->selectForEach($queues, "$columns from ($waiting) w");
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
     * Whether a reading may have counted held rows, or rows that are to be set aside.
     *
     * @param Depth $depth
     * @param list<string> $blockedClasses
     */
    public static function involvesHolds(array $depth, array $blockedClasses): bool
    {
        return ($depth['waiting'] > 0 && $blockedClasses !== []) || QueueRows::isGroup($depth['oldest'] ?? 0);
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
                array_push($names, ...array_fill(0, substr_count($sql, '?'), ($this->nameInTable)($queue)));
            }
            array_push($rows, ...$this->select(implode(' union all ', $selects), $names));
        }

        return $rows;
    }

    /**
     * Gives the SQL for a queue's first rows. The statistics of a queue's table are always stale, so each form is
     * written to keep the planner from reading the whole table.
     *
     * @param string $condition Empty, or ending in `and`.
     */
    private function firstRowsSql(string $columns, string $condition, int $limit): string
    {
        $rows = "$columns from $this->table where $condition";

        return match ($this->database->getDriverName()) {
            // This asks for an order that only the index gives, and hides the limit from the planner in a subquery.
            'pgsql' => "select $rows queue between ? and ? order by queue limit (select $limit)",
            'sqlite' => "select $rows likelihood(queue = ?, 0.0001) limit $limit",
            'sqlsrv' => "select top $limit $rows queue = ?",
            default => "select $rows queue = ? limit $limit",
        };
    }

    /**
     * @param list<string> $patterns
     * @return list<string> Of all the queues that have a row.
     */
    public function names(array $patterns): array
    {
        $isPostgresOrSqlite = in_array($this->database->getDriverName(), ['pgsql', 'sqlite'], true);
        if ($isPostgresOrSqlite) {
            // For `distinct` these two would read the whole index, so this skips from name to name, as MySQL does.
            $first = "select min(queue) from $this->table";
            $sql = "with recursive names(name) as ($first union all select ($first where queue > name) from names"
                . ' where name is not null) select name from names where name is not null';
        } else {
            $sql = "select distinct queue as name from $this->table";
        }
        $names = array_map('strval', array_column($this->select($sql, []), 'name'));

        return $isPostgresOrSqlite ? $names : self::matchCaseToPatterns($names, $patterns);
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

    /**
     * Reads from the primary, since a replica would lag.
     *
     * @param list<string> $bindings
     * @return list<object>
     */
    private function select(string $sql, array $bindings): array
    {
        $select = fn (): array => $this->database->select($sql, $bindings, false);
        if ($this->database->getDriverName() !== 'pgsql') {
            return $select();
        }

        // PostgreSQL's JIT would take seconds over a union, and without a timeout a statement would outlive a probe
        // that is killed. The settings last for one transaction, since a pooler may share the session.
        return $this->database->transaction(function () use ($select): array {
            $jit = version_compare($this->database->getPdo()->getAttribute(PDO::ATTR_SERVER_VERSION), '11') >= 0;
            $this->database->unprepared('set local statement_timeout = 60000' . ($jit ? '; set local jit = 0' : ''));

            return $select();
        });
    }
}
