<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Database\Query\Builder;
use Illuminate\Database\Query\Grammars\MySqlGrammar;
use Illuminate\Database\Query\Grammars\SqlServerGrammar;
use Illuminate\Queue\Failed\DatabaseUuidFailedJobProvider;
use Illuminate\Support\Carbon;

/**
 * Finds the failed jobs that pass a filter. Laravel can only load a whole store, so a table is read through the store's
 * query. A job's position is its row's id or, without a table, its number in the store, from 1 for the oldest.
 */
final class FailedRecords
{
    private const IDS_AT_ONCE = 2000;
    /** SQLite before 3.32 takes 999 values in a statement. */
    private const UUIDS_AT_ONCE = 900;
    /** A row with more is loaded by itself, since a payload may have megabytes. */
    private const SMALL_ROW_BYTES = 50_000;
    private const SMALL_ROWS_AT_ONCE = 50;

    /** @var array<int, object>|null A store that is no table, by position. */
    private ?array $loaded = null;

    public function __construct(private mixed $store)
    {
    }

    public function table(): ?Builder
    {
        $table = ProtectedAccess::method($this->store, 'getTable')?->__invoke();

        return $table instanceof Builder ? $table : null;
    }

    public function newestPosition(): int
    {
        return (int) ($this->table() === null ? count($this->all()) : $this->table()->max('id'));
    }

    public function at(int $position): ?object
    {
        return $this->table() === null
            ? $this->all()[$position] ?? null
            : $this->table()->where('id', $position)->first();
    }

    /** A store that has numbers for ids is searched. */
    public function withUuid(string $uuid): ?object
    {
        if ($this->store instanceof DatabaseUuidFailedJobProvider) {
            return $this->table()?->where('uuid', $uuid)->first();
        }
        foreach ($this->passing(new JobFilter(['search' => $uuid]), PHP_INT_MAX) as $job) {
            if ((new Payload($job->payload))->uuid() === $uuid) {
                return $job;
            }
        }

        return null;
    }

    /** The id that the store's own methods take. */
    public function idOf(object $job): string
    {
        return (string) ($this->store instanceof DatabaseUuidFailedJobProvider ? $job->uuid ?? $job->id : $job->id);
    }

    /**
     * @param list<string> $uuids
     * @return array<string, string>
     */
    public function idsByUuid(array $uuids): array
    {
        $wanted = array_flip($uuids);
        $ids = [];
        foreach ($this->recordsThatMayHave($uuids) as $job) {
            $uuid = $job->uuid ?? (new Payload($job->payload))->uuid();
            if (isset($wanted[$uuid])) {
                $ids[$uuid] = $this->idOf($job);
            }
        }

        return $ids;
    }

    /**
     * @param list<string> $uuids
     * @return iterable<object>
     */
    private function recordsThatMayHave(array $uuids): iterable
    {
        $table = $this->table();
        if ($table === null) {
            yield from $this->all();
        } elseif ($this->store instanceof DatabaseUuidFailedJobProvider) {
            foreach (array_chunk($uuids, self::UUIDS_AT_ONCE) as $some) {
                yield from (clone $table)->whereIn('uuid', $some)->get(['id', 'uuid']);
            }
        } else {
            // This table has the UUID only at the start of the payload, so it is read through, and only once.
            $uuid = ($table->getGrammar() instanceof SqlServerGrammar ? 'substring' : 'substr') . '(payload, 10, 36)';
            if (count($uuids) <= self::UUIDS_AT_ONCE) {
                $table->whereIn($table->raw($uuid), $uuids);
            }
            yield from $table->selectRaw("id, $uuid as uuid")->cursor();
        }
    }

    /**
     * @param bool $counts Else the total is null where it would take more reading than the page does.
     * @return array{?int, list<int>} How many below `$end` pass, and the positions of the newest below `$before`.
     */
    public function page(JobFilter $filter, int $before, int $end, int $limit, bool $counts): array
    {
        $query = $this->candidates($filter);
        if ($query !== null && !$filter->needsWholeJob()) {
            $total = (clone $query)->where('id', '<', $end)->count();

            return [$total, $query->where('id', '<', $before)->orderByDesc('id')->limit($limit)->pluck('id')->all()];
        }
        $mayStop = $query !== null && !$counts;
        $from = $mayStop ? $before : $end;
        $total = 0;
        $positions = [];
        foreach ($this->passing($filter, $from, newestFirst: true) as $position => $job) {
            $total++;
            if ($position < $before && count($positions) < $limit) {
                $positions[] = $position;
            }
            if ($mayStop && count($positions) === $limit) {
                return [null, $positions];
            }
        }

        return [$from === $end ? $total : null, $positions];
    }

    /**
     * Jobs that fail meanwhile are left out, because a retried job may fail again at once.
     *
     * @return iterable<int, object> By position.
     */
    public function passing(JobFilter $filter, int $before, bool $newestFirst = false): iterable
    {
        $query = $this->candidates($filter);
        $last = min($before - 1, $this->newestPosition());
        if ($query === null) {
            $jobs = array_slice($this->all(), 0, $last, true);
            $jobs = $newestFirst ? array_reverse($jobs, true) : $jobs;
        } else {
            $jobs = $this->rowsOf($query, $last, $newestFirst);
        }
        foreach ($jobs as $position => $job) {
            $isInTime = $query !== null || $filter->coversTime(Carbon::parse($job->failed_at)->getTimestamp());
            $isDecided = $query !== null && !$filter->needsWholeJob();
            if ($isInTime && ($isDecided || self::passes($job, $filter))) {
                yield $position => $job;
            }
        }
    }

    private static function passes(object $job, JobFilter $filter): bool
    {
        return $filter->covers($job->queue, new Payload($job->payload), new ExceptionText($job->exception));
    }

    /** @return iterable<int, object> */
    private function rowsOf(Builder $query, int $last, bool $newestFirst): iterable
    {
        $length = $query->getGrammar() instanceof SqlServerGrammar ? 'len' : 'length';
        $query->select('id')->selectRaw("$length(payload) + $length(exception) as bytes");
        $query->orderBy('id', $newestFirst ? 'desc' : 'asc')->limit(self::IDS_AT_ONCE);
        $sizes = [];
        do {
            // One range, since SQLite seeks by only one of two upper bounds, and would scan from the top each time.
            $reached = array_key_last($sizes);
            $range = $newestFirst ? [0, ($reached ?? $last + 1) - 1] : [($reached ?? 0) + 1, $last];
            $sizes = (clone $query)->whereBetween('id', $range)->pluck('bytes', 'id')->all();
            foreach (array_chunk($sizes, self::SMALL_ROWS_AT_ONCE, true) as $some) {
                $small = array_keys(array_filter($some, static fn ($bytes): bool => $bytes <= self::SMALL_ROW_BYTES));
                $rows = $this->table()?->whereIntegerInRaw('id', $small)->get()->keyBy('id');
                foreach (array_keys($some) as $id) {
                    $row = $rows[$id] ?? $this->at((int) $id);
                    if ($row !== null) {
                        yield (int) $id => $row;
                    }
                }
            }
        } while (count($sizes) === self::IDS_AT_ONCE);
    }

    /** The rows that may pass, or null for a store that is no table. */
    private function candidates(JobFilter $filter): ?Builder
    {
        $query = $this->table();
        if ($query === null) {
            return null;
        }
        if ($filter->queue !== '' && !str_contains($filter->queue, '*')) {
            $query->where('queue', $filter->queue);
            // The usual collations of these two ignore letter case, and MySQL's ignore accents too.
            if ($query->getGrammar() instanceof MySqlGrammar) {
                $sameBytes = 'cast(convert(queue using utf8mb4) as binary) = cast(convert(? using utf8mb4) as binary)';
                $query->whereRaw($sameBytes, [$filter->queue]);
            } elseif ($query->getGrammar() instanceof SqlServerGrammar) {
                $query->whereRaw('queue collate Latin1_General_BIN2 = ?', [$filter->queue]);
            }
        }
        // Laravel writes the time in the app's zone.
        foreach (['>=' => $filter->since, '<=' => $filter->until] as $comparison => $time) {
            if ($time !== null) {
                $query->where('failed_at', $comparison, date('Y-m-d H:i:s', $time));
            }
        }
        self::requireText($query, ['payload'], $filter->class);
        self::requireText($query, ['payload'], $filter->tag);
        self::requireText($query, ['exception'], $filter->error);
        self::requireText($query, ['payload', 'exception'], $filter->search);

        return $query;
    }

    /** @param list<string> $columns */
    private static function requireText(Builder $query, array $columns, string $text): void
    {
        $part = JobFilter::plainPart($text);
        if ($part === '') {
            return;
        }
        $query->where(static function (Builder $either) use ($columns, $part): void {
            if (in_array('exception', $columns, true)) {
                $either->orWhereRaw('lower(exception) like ?', ["%$part%"]);
            }
            if (in_array('payload', $columns, true)) {
                // Every payload has keys such as `timeout`. Only at the end of a key can a word stand before `":`.
                $either->orWhereRaw("replace(lower(payload), ?, '') like ?", ["$part\":", "%$part%"]);
            }
        });
    }

    /** @return array<int, object> */
    private function all(): array
    {
        if ($this->loaded === null) {
            $this->loaded = [];
            foreach (array_reverse([...$this->store->all()]) as $index => $job) {
                $this->loaded[$index + 1] = (object) $job;
            }
        }

        return $this->loaded;
    }
}
