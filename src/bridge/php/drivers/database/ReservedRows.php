<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Database\Connection;
use RuntimeException;

/**
 * Changes the row that a ticket names. Each pop counts an attempt, so a reservation that has passed to another worker
 * does not match. Like QueueTable, it needs none of Laravel's classes.
 */
final class ReservedRows
{
    /**
     * @param string $table As it stands in SQL.
     * @param Closure(): (string|true) $lockForPopping Gives the clause with which Laravel locks a row.
     */
    public function __construct(
        private Connection|LightConnection $database,
        private string $table,
        private Closure $lockForPopping,
    ) {
    }

    public static function ticketOf(object $row): string
    {
        return (string) json_encode(['id' => $row->id, 'attempts' => $row->attempts, 'created_at' => $row->created_at]);
    }

    public function renew(string $ticket): void
    {
        $this->withLockedRow($ticket, fn (): bool => $this->update($ticket, ['reserved_at' => time() + 1]));
    }

    /** False if the reservation had ended. `$crash` is the cause, if it counts towards max_crashes. */
    public function handBack(string $ticket, int $backoff, string $crash): bool
    {
        return $this->withLockedRow($ticket, function () use ($ticket, $backoff, $crash): bool {
            $change = ['reserved_at' => null, 'available_at' => time() + $backoff];
            $row = $crash === '' ? null : $this->find($ticket, 'payload, attempts');
            if ($row !== null) {
                $change['payload'] = self::withCrash($row->payload, (int) $row->attempts, $crash);
            }

            return $this->update($ticket, $change);
        });
    }

    /** @param array<string, string|int|null> $change By column. */
    public function update(string $ticket, array $change): bool
    {
        [$condition, $values] = self::conditionFor($ticket);
        $columns = implode(' = ?, ', array_keys($change)) . ' = ?';
        $sql = "update $this->table set $columns where $condition";

        return $this->database->affectingStatement($sql, [...array_values($change), ...$values]) > 0;
    }

    public function delete(string $ticket): bool
    {
        [$condition, $values] = self::conditionFor($ticket);

        return $this->database->affectingStatement("delete from $this->table where $condition", $values) > 0;
    }

    private function find(string $ticket, string $columns, string $lock = ''): ?object
    {
        [$condition, $values] = self::conditionFor($ticket);
        // SQL Server's lock is a hint that follows the table.
        $sql = $this->database->getDriverName() === 'sqlsrv'
            ? "select $columns from $this->table $lock where $condition"
            : "select $columns from $this->table where $condition $lock";

        return $this->database->select($sql, $values, false)[0] ?? null;
    }

    /** @return array{string, list<mixed>} */
    private static function conditionFor(string $ticket): array
    {
        ['id' => $id, 'attempts' => $attempts, 'created_at' => $createdAt] = json_decode($ticket, true);
        $condition = 'id = ? and attempts = ? and reserved_at is not null and created_at';

        return $createdAt === null
            ? ["$condition is null", [$id, $attempts]]
            : ["$condition = ?", [$id, $attempts, $createdAt]];
    }

    /**
     * Throws if another transaction has the row, since to wait for it would hold up every other job's renewal.
     *
     * @param Closure(): bool $update
     */
    private function withLockedRow(string $ticket, Closure $update): bool
    {
        if ($this->database->getDriverName() === 'sqlite') {
            return $update();
        }

        return $this->database->transaction(function () use ($ticket, $update): bool {
            $lock = ($this->lockForPopping)();
            // An older MySQL or MariaDB cannot skip a locked row, so its wait for one is cut to a second.
            if ($lock === true && in_array($this->database->getDriverName(), ['mysql', 'mariadb'], true)) {
                $this->database->unprepared('set session innodb_lock_wait_timeout = 1');
            }
            if ($this->find($ticket, 'id', $lock === true ? 'for update' : $lock) !== null) {
                return $update();
            }
            if ($this->find($ticket, 'id') !== null) {
                throw new RuntimeException("a job's row is locked");
            }

            return false;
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
}
