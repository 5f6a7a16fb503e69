<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Database\Query\Builder;
use Illuminate\Queue\DatabaseQueue;
use stdClass;

/**
 * One queue's rows in the jobs table, some of which may be held. A held row is not reserved, and has its group as its
 * `available_at`. That reads as a time between 1973 and 1998, so a stock worker finds it due. Rows in apps' tables have
 * such values, so this is a stored format.
 *
 * The table has no index that tells held rows from others. So this remembers an id below which all rows are held, but
 * for a few that it lists, and searches from there. It forgets that now and then, because a row below can change.
 */
final class QueueRows
{
    public const FIRST_GROUP = 100_000_000;
    public const LAST_GROUP = 899_999_999;

    /** A row with a lower id may still be committed after one with a higher. */
    private const MARGIN = 1000;
    private const EXCEPTION_LIMIT = 500;
    /** After a search of the whole queue, the next waits this many times as long as that took, within these bounds. */
    private const REST = 500;
    private const SHORTEST_REST = 1e9;
    private const LONGEST_REST = 300e9;

    private int $floor = 0;
    /** @var list<int> The rows below the floor that were not held. */
    private array $exceptions = [];
    /** @var array<int, int> By group: the last row that was taken. */
    private array $lastTaken = [];
    private int|float $forgetAt = 0;

    /** @param string $name As the table has it. */
    public function __construct(private DatabaseQueue $queue, private string $name)
    {
    }

    public static function isGroup(int $availableAt): bool
    {
        return $availableAt >= self::FIRST_GROUP && $availableAt <= self::LAST_GROUP;
    }

    public function table(): Builder
    {
        return $this->queue->getDatabase()->table(ProtectedAccess::get($this->queue, 'table'))->useWritePdo();
    }

    /** Narrows a query to the rows that Laravel would pop, less the held ones. */
    public function waiting(Builder $rows): Builder
    {
        $now = time();
        $expired = $now - (int) ProtectedAccess::get($this->queue, 'retryAfter');
        $isDue = "reserved_at is null and available_at <= $now and not " . self::isHeldSql();

        return $rows->whereRaw("(($isDue) or reserved_at <= $expired)");
    }

    public function held(): Builder
    {
        return $this->all()->whereRaw(self::isHeldSql());
    }

    /** @return list<Builder> Between them, in this order, they have every row that is not held. */
    public function sections(): array
    {
        $fromFloor = $this->all()->where('id', '>=', $this->floor);

        return $this->exceptions === [] ? [$fromFloor] : [$this->withIds($this->exceptions), $fromFloor];
    }

    /**
     * Leaves out a row that `drover jobs move` has put in another queue since its id was read.
     *
     * @param list<int> $ids
     */
    public function withIds(array $ids): Builder
    {
        $rows = $this->table()->whereIntegerInRaw('id', $ids);

        // The expression keeps the planner to the index of ids.
        return $rows->whereRaw("coalesce(queue, '') = ?", [$this->name]);
    }

    /** @return list<stdClass> The first waiting rows, each with its `id` and the `start` of its payload. */
    public function firstWaiting(int $limit): array
    {
        $began = hrtime(true);
        $searchesAll = $began > $this->forgetAt;
        if ($searchesAll) {
            $this->forget();
        }
        $rows = [];
        foreach ($this->sections() as $section) {
            $found = $this->withStart($this->waiting($section))->orderBy('id')->limit($limit)->get()->all();
            array_push($rows, ...$found);
        }
        if ($searchesAll) {
            $rest = self::REST * (hrtime(true) - $began);
            $this->forgetAt = hrtime(true) + min(max($rest, self::SHORTEST_REST), self::LONGEST_REST);
        }
        $this->raiseFloor((int) ($found[0]->id ?? $this->table()->max('id')));

        return array_slice($rows, 0, $limit);
    }

    /** The next row of a group that this process has not yet tried to take. */
    public function nextInGroup(int $group): ?stdClass
    {
        $rows = fn (): Builder => $this->withStart($this->held()->where('available_at', $group))->orderBy('id');
        $last = $this->lastTaken[$group] ?? null;
        $later = $last === null || hrtime(true) > $this->forgetAt ? null : $rows()->where('id', '>', $last)->first();

        return $later ?? $rows()->first();
    }

    public function firstUntried(int $group): ?stdClass
    {
        $rows = $this->held()->where('available_at', $group)->where('attempts', 0);

        return $this->withStart($rows)->orderBy('id')->first();
    }

    public function noteTaken(int $group, int $id): void
    {
        $this->lastTaken[$group] = $id;
    }

    /** A payload may have megabytes, and Laravel puts the name at its start. */
    public function withStart(Builder $rows): Builder
    {
        $function = $this->queue->getDatabase()->getDriverName() === 'sqlite' ? 'substr' : 'substring';

        return $rows->select('id')->selectRaw("$function(payload, 1, 800) as start");
    }

    private function all(): Builder
    {
        return $this->table()->where('queue', $this->name);
    }

    private static function isHeldSql(): string
    {
        return '(reserved_at is null and available_at between ' . self::FIRST_GROUP . ' and ' . self::LAST_GROUP . ')';
    }

    private function forget(): void
    {
        $this->floor = 0;
        $this->exceptions = [];
        $this->lastTaken = [];
    }

    /** @param int $firstWaiting The first waiting row's id from the floor on. If none waits, the table's last id. */
    private function raiseFloor(int $firstWaiting): void
    {
        if ($firstWaiting < $this->floor) {
            $this->forget(); // the table has been emptied, and its ids may start anew

            return;
        }
        $target = $firstWaiting - self::MARGIN;
        if ($target < $this->floor + self::MARGIN || count($this->exceptions) >= self::EXCEPTION_LIMIT) {
            return;
        }
        $ids = [];
        foreach ($this->sections() as $section) {
            $others = $section->where('id', '<', $target)->whereRaw('not ' . self::isHeldSql());
            array_push($ids, ...$others->orderBy('id')->limit(self::EXCEPTION_LIMIT + 1)->pluck('id')->all());
        }
        $ids = array_map('intval', $ids);
        $this->floor = $ids[self::EXCEPTION_LIMIT] ?? $target;
        $this->exceptions = array_slice($ids, 0, self::EXCEPTION_LIMIT);
    }
}
