<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Queue\Job;
use Illuminate\Database\Query\Builder;
use Illuminate\Database\QueryException;
use Illuminate\Queue\DatabaseQueue;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Queue\Jobs\DatabaseJobRecord;
use ReflectionMethod;
use stdClass;

/**
 * Holds jobs in one queue of the database driver. QueueRows says how a row is marked.
 *
 * Rows are found without a lock, since MySQL would lock every held row that a search passes. Each change then repeats
 * the condition that its row was found by.
 *
 * @phpstan-import-type Depth from Driver
 * @phpstan-import-type Take from HeldPop
 */
final class DatabaseHolds
{
    private const SMALL_BATCH = 20;
    private const LARGE_BATCH = 500;
    private const GROUP_LIMIT = 500;
    private const NAME_LIMIT = 300;
    /** A count of the held rows reads them all, so the next waits this many times as long as that took. */
    private const REST_AFTER_COUNT = 200;
    private const OUT_OF_RANGE = '22003';

    private QueueRows $rows;
    private bool $hadHeldRows = false;
    private int $batch = self::SMALL_BATCH;
    private int|float $countAt = 0;
    /** Very many groups are counted in parts. This is the last group of the part before, or 0. */
    private int $countedUpTo = 0;

    /** @param string $name As the table has it. */
    public function __construct(private DatabaseQueue $queue, private string $name)
    {
        $this->rows = new QueueRows($queue, $name);
    }

    /** False for a package's queue that pops in its own way. */
    public static function suits(DatabaseQueue $queue): bool
    {
        foreach (['pop', 'getNextAvailableJob', 'isAvailable', 'isReservedButExpired'] as $method) {
            if ((new ReflectionMethod($queue, $method))->class !== DatabaseQueue::class) {
                return false;
            }
        }

        return true;
    }

    /**
     * @param list<string> $patterns
     * @param Take|null $take
     */
    public function pop(array $patterns, ?array $take): HeldPop
    {
        $pop = new HeldPop();
        if ($take !== null) {
            $this->take($take, $pop);
        }
        if ($pop->job !== null || $pop->hasMore) {
            return $pop;
        }
        foreach ($this->setAside($patterns, $pop) as $id) {
            $pop->job = $this->reserve($this->rows->waiting($this->rows->withIds([$id])));
            if ($pop->job !== null) {
                break;
            }
        }

        return $pop;
    }

    /**
     * @param list<string> $patterns Of the classes to set aside first.
     * @return Depth
     */
    public function depth(array $patterns, int $limit): array
    {
        $pop = new HeldPop();
        $free = $this->setAside($patterns, $pop);
        $isSettingAside = $pop->hasMore && $free === [];
        $depth = ['queue' => $this->name, 'waiting' => 0, 'delayed' => 0, 'setting_aside' => $isSettingAside];
        if (!$isSettingAside) {
            $depth = $this->countOthers($limit) + $depth;
        }
        if (hrtime(true) < $this->countAt) {
            return $depth + ['held' => $pop->reports, 'some_held' => true];
        }

        $began = hrtime(true);
        $isPart = $this->countedUpTo > 0;
        $held = $this->countHeld();
        $this->countAt = hrtime(true) + self::REST_AFTER_COUNT * (hrtime(true) - $began);
        $this->hadHeldRows = $held !== [] || $isPart;

        return $depth + ['held' => $held, 'some_held' => $isPart || $this->countedUpTo > 0];
    }

    /** False once a count has found no held row, and another would be allowed. */
    public function isInUse(): bool
    {
        return $this->hadHeldRows || hrtime(true) < $this->countAt;
    }

    /** @return array{waiting: int, oldest: int, capped: bool, delayed: int} */
    private function countOthers(int $limit): array
    {
        $waiting = 0;
        $delayed = 0;
        $oldest = [];
        foreach ($this->rows->sections() as $section) {
            $due = $this->firstRows($this->rows->waiting(clone $section), $limit);
            $counted = $due->selectRaw('count(*) as waiting, min(available_at) as oldest')->first();
            $waiting += (int) $counted?->waiting;
            $oldest[] = (int) $counted?->oldest;
            $later = $this->firstRows($section, $limit)->whereNull('reserved_at')->where('available_at', '>', time());
            $delayed += $later->count();
        }
        $known = array_filter($oldest, static fn (int $time): bool => $time > QueueRows::LAST_GROUP);

        return ['waiting' => $waiting, 'oldest' => min($known ?: [0]), 'capped' => $waiting >= $limit]
            + ['delayed' => $delayed];
    }

    private function firstRows(Builder $rows, int $limit): Builder
    {
        $first = $rows->select('available_at', 'reserved_at')->orderBy('id')->limit($limit);

        return $this->queue->getDatabase()->query()->useWritePdo()->fromSub($first, 'first_rows');
    }

    /** @return list<array{group: int, class: string, jobs: int, is_total: bool}> */
    private function countHeld(): array
    {
        $groups = $this->rows->held()->selectRaw('available_at, count(*) as jobs, min(id) as first_id')
            ->where('available_at', '>', $this->countedUpTo)
            ->groupBy('available_at')->orderBy('available_at')->limit(self::GROUP_LIMIT)->get();
        $this->countedUpTo = count($groups) < self::GROUP_LIMIT ? 0 : (int) $groups->max('available_at');
        $firstRows = $this->rows->withStart($this->rows->withIds($groups->pluck('first_id')->all()))->get();
        $classes = $firstRows->mapWithKeys(fn (stdClass $row): array => [$row->id => $this->classOf($row)]);
        $reports = [];
        foreach ($groups as $group) {
            $class = $classes[$group->first_id] ?? '';
            $reports[] = ['group' => (int) $group->available_at, 'class' => $class]
                + ['jobs' => (int) $group->jobs, 'is_total' => true];
        }

        return $reports;
    }

    /** @param Take $take */
    private function take(array $take, HeldPop $pop): void
    {
        $group = $take['group'];
        $untried = $take['untried'] ? $this->rows->firstUntried($group) : null;
        $untried = $untried !== null && self::isPermitted($this->classOf($untried), $take) ? $untried : null;
        $row = $untried ?? $this->rows->nextInGroup($group);
        if ($row === null) {
            $pop->reports[] = ['group' => $group, 'class' => '', 'jobs' => 0, 'is_total' => true];

            return;
        }
        $class = $this->classOf($row);
        if (self::isPermitted($class, $take)) {
            if ($untried === null) {
                $this->rows->noteTaken($group, (int) $row->id);
            }
            $unchanged = $this->rows->withIds([$row->id])->whereNull('reserved_at')->where('available_at', $group);
            $pop->job = $this->reserve($unchanged);
        }
        $pop->jobWasHeld = $pop->job !== null;
        $pop->hasMore = $pop->job === null;
        $pop->reports[] = compact('group', 'class') + ['jobs' => -(int) $pop->jobWasHeld, 'is_total' => false];
    }

    /** @param Take $take */
    private static function isPermitted(string $class, array $take): bool
    {
        // A long name is cut, and its last character may not come back from the master as it was.
        return strncmp($class, $take['class'], self::NAME_LIMIT - 4) === 0;
    }

    /**
     * Sets the first waiting rows aside for as long as they match.
     *
     * @param list<string> $patterns
     * @return list<int> The ids of the waiting rows that it has seen and that match no pattern.
     */
    private function setAside(array $patterns, HeldPop $pop): array
    {
        $rows = $this->rows->firstWaiting($this->batch);
        $free = [];
        $groups = [];
        foreach ($rows as $row) {
            $class = $patterns === [] ? '' : $this->classOf($row);
            if (!self::matchesAny($patterns, $class)) {
                $free[] = (int) $row->id;
            } elseif ($free === []) {
                $group = self::groupOf($patterns, $class);
                $groups[$group]['class'] ??= $class;
                $groups[$group]['ids'][] = (int) $row->id;
            }
        }
        foreach ($groups as $group => ['class' => $class, 'ids' => $ids]) {
            $jobs = $this->rows->waiting($this->rows->withIds($ids))
                ->update(['reserved_at' => null, 'available_at' => $group]);
            $pop->reports[] = compact('group', 'class', 'jobs') + ['is_total' => false, 'set_aside' => $jobs];
            $this->hadHeldRows = true;
        }
        $pop->hasMore = count($rows) === $this->batch;
        $this->batch = $pop->hasMore && $free === [] ? self::LARGE_BATCH : self::SMALL_BATCH;

        return $free;
    }

    /** Null if another worker has the row. */
    private function reserve(Builder $oneRow): ?Job
    {
        $record = null;
        $reserve = function () use ($oneRow, &$record): ?Job {
            $row = $oneRow->lock(ProtectedAccess::method($this->queue, 'getLockForPopping')?->__invoke())->first();
            if ($row === null) {
                return null;
            }
            if (QueueRows::isGroup((int) $row->available_at)) {
                $row->available_at = $row->created_at;
                $this->rows->withIds([$row->id])->update(['available_at' => $row->created_at]);
            }
            $record = new DatabaseJobRecord((object) $row);

            return ProtectedAccess::method($this->queue, 'marshalJob')?->__invoke($this->name, $record);
        };
        try {
            return $this->queue->getDatabase()->transaction($reserve);
        } catch (QueryException $error) {
            // The column has no room for another attempt. Laravel fails such a job, which would block its queue.
            if ($record !== null && $error->getCode() === self::OUT_OF_RANGE) {
                $container = ProtectedAccess::get($this->queue, 'container');
                $connection = $this->queue->getConnectionName();
                (new DatabaseJob($container, $this->queue, $record, $connection, $this->name))->fail($error);
            }
            throw $error;
        }
    }

    private function classOf(stdClass $row): string
    {
        $start = (string) $row->start;
        if (preg_match('/^\{"uuid":"[^"]*","displayName":("(?:[^"\\\\]|\\\\.)*")/', $start, $match)) {
            return substr((string) json_decode($match[1]), 0, self::NAME_LIMIT);
        }
        $payload = $this->rows->withIds([$row->id])->value('payload');
        $job = json_decode((string) $payload, true);
        $name = $job['displayName'] ?? $job['job'] ?? '';

        return is_string($name) ? substr($name, 0, self::NAME_LIMIT) : '';
    }

    /** @param list<string> $patterns */
    private static function matchesAny(array $patterns, string $class): bool
    {
        foreach ($patterns as $pattern) {
            if (str_contains($pattern, '*') ? fnmatch(addcslashes($pattern, '\\?[]'), $class) : $pattern === $class) {
                return true;
            }
        }

        return false;
    }

    /**
     * Names with numbers in them may be countless, so those that differ only in these share a group, unless a rule
     * names them exactly.
     *
     * @param list<string> $patterns
     */
    private static function groupOf(array $patterns, string $class): int
    {
        $isCode = preg_match('/^[\w\\\\@]+$/', $class) || str_contains($class, 'Closure (');
        $hasOwnGroup = $isCode || in_array($class, $patterns, true);
        $name = $hasOwnGroup ? $class : (string) preg_replace('/[a-z]*\d[a-z\d]*/i', '', $class);

        return QueueRows::FIRST_GROUP + crc32($name) % (QueueRows::LAST_GROUP - QueueRows::FIRST_GROUP + 1);
    }
}
