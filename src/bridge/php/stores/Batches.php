<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Bus\Batch;
use Illuminate\Bus\BatchRepository;
use Illuminate\Bus\DatabaseBatchRepository;
use Illuminate\Database\Query\Builder;
use Illuminate\Database\QueryException;
use Illuminate\Foundation\Application;
use RuntimeException;

/**
 * The app's batches. Laravel's repository unserializes each one's callbacks, so its table is read without it.
 *
 * @phpstan-type Request array<string, string>
 * @phpstan-type Answer array<string, mixed>
 */
final class Batches
{
    private const COLUMNS = [
        'id', 'name', 'total_jobs', 'pending_jobs', 'failed_job_ids', 'created_at', 'cancelled_at', 'finished_at',
    ];
    private const JOB_FILTERS = ['class', 'queue', 'tag', 'error'];
    private const NO_SUCH_TABLE = ['42S02', '42P01'];

    private BatchRepository $store;

    public function __construct(private Application $app)
    {
        $this->store = $app->make(BatchRepository::class);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function list(array $request): array
    {
        $limit = StoreRequest::limit($request);
        $before = ($request['before'] ?? '') ?: null;
        $passes = $this->testFor($request);
        // One batch more than the limit shows whether there is a next page.
        $batches = [];
        do {
            $rows = $this->newestRows($limit + 1, $before);
            foreach ($rows as $row) {
                $before = $row->id;
                if ($passes($row)) {
                    $batches[] = $row;
                }
            }
        } while (count($rows) > $limit && count($batches) <= $limit);
        $next = isset($batches[$limit]) ? $batches[$limit - 1]->id : null;
        $batches = array_slice($batches, 0, $limit);
        $records = $this->failedRecordsOf($batches);

        return [
            'batches' => array_map(static fn (object $row): array => self::describe($row, $records), $batches),
            'next' => $next,
        ];
    }

    /**
     * The times and a search are for the batch itself. It passes the other filters if one of its failed jobs does.
     *
     * @param Request $request
     * @return Closure(object): bool
     */
    private function testFor(array $request): Closure
    {
        $filter = new JobFilter($request);
        $ofJobs = array_diff(array_intersect_key($request, array_flip(self::JOB_FILTERS)), ['']);
        $uuids = $ofJobs === [] ? null : (new FailedJobs($this->app))->uuidsPassing(new JobFilter($ofJobs));

        return static fn (object $row): bool
            => $filter->coversTime($row instanceof Batch ? $row->createdAt->getTimestamp() : (int) $row->created_at)
            && JobFilter::occursIn([$row->id, (string) $row->name], $filter->search)
            && ($uuids === null || array_intersect_key(array_flip(self::failedJobIds($row)), $uuids) !== []);
    }

    public function isCancelled(string $id): bool
    {
        $table = $this->table();
        if ($table === null) {
            return (bool) $this->store->find($id)?->cancelled();
        }
        try {
            return $table->where('id', $id)->whereNotNull('cancelled_at')->exists();
        } catch (QueryException $error) {
            // An app that uses no batches may have no table for them.
            $lacksTable = in_array($error->getCode(), self::NO_SUCH_TABLE, true)
                || str_contains($error->getMessage(), 'no such table');

            return $lacksTable ? false : throw $error;
        }
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function show(array $request): array
    {
        $row = $this->find(StoreRequest::ids($request)[0]);

        return self::describe($row, $this->failedRecordsOf([$row]))
            + ['failed_job_ids' => array_slice(self::failedJobIds($row), 0, 10_000)];
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function retry(array $request): array
    {
        $batches = array_map(fn (string $id): object => $this->find($id), StoreRequest::ids($request));
        $uuids = self::allFailedJobIds($batches);
        if ($uuids === []) {
            throw new RuntimeException('no job of this batch has failed');
        }
        $failedJobs = new FailedJobs($this->app);
        $records = $failedJobs->recordsOf($uuids);
        // A caller that has counted has left out the jobs without a record. For any other, each of those is an error.
        if (isset($request['at_most'])) {
            $recorded = array_filter($uuids, static fn (string $uuid): bool => isset($records[$uuid]));
            $uuids = array_slice($recorded, 0, StoreRequest::atMost($request))
                ?: throw new RuntimeException('each failed job of this batch is being retried, or was forgotten');
        }
        $ids = array_map(static fn (string $uuid): string => $records[$uuid] ?? $uuid, $uuids);

        return $failedJobs->retry(['ids' => implode(',', $ids)]);
    }

    /**
     * @param array<object> $batches
     * @return array<string, string>|null By UUID. Null if the app has no store that can be read.
     */
    private function failedRecordsOf(array $batches): ?array
    {
        $uuids = self::allFailedJobIds($batches);
        try {
            return $uuids === [] ? [] : (new FailedJobs($this->app))->recordsOf($uuids);
        } catch (RuntimeException) {
            return null;
        }
    }

    /**
     * @param array<object> $batches
     * @return list<string>
     */
    private static function allFailedJobIds(array $batches): array
    {
        return array_merge(...array_map(static fn (object $row): array => self::failedJobIds($row), $batches));
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function forget(array $request): array
    {
        $delete = fn (string $id) => $this->store->delete($this->find($id)->id);

        return StoreRequest::each(StoreRequest::ids($request), $delete);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function prune(array $request): array
    {
        $output = StoreRequest::artisan($this->app, 'queue:prune-batches', ['--hours' => (int) $request['hours']]);
        preg_match('/\d+/', $output, $number);

        return StoreRequest::succeeded((int) ($number[0] ?? 0));
    }

    /** @return array<object> */
    private function newestRows(int $limit, ?string $before): array
    {
        $query = $this->table();
        if ($query === null) {
            return $this->store->get($limit, $before);
        }
        if ($before !== null) {
            $query->where('id', '<', $before);
        }

        return $query->orderByDesc('id')->limit($limit)->get()->all();
    }

    private function find(string $id): object
    {
        $table = $this->table();
        $row = $table === null ? $this->store->find($id) : $table->where('id', $id)->first();

        return $row ?? throw new RuntimeException('no such batch');
    }

    private function table(): ?Builder
    {
        if (!$this->store instanceof DatabaseBatchRepository) {
            return null;
        }
        $connection = ProtectedAccess::get($this->store, 'connection');

        return $connection->table(ProtectedAccess::get($this->store, 'table'))->select(self::COLUMNS);
    }

    /**
     * Failures are counted from this list, because Laravel's own count does not fall after a retry.
     *
     * @return list<string>
     */
    private static function failedJobIds(object $row): array
    {
        return array_values((array) ($row instanceof Batch ? $row->failedJobIds : json_decode($row->failed_job_ids)));
    }

    /**
     * Laravel counts a job that skips itself in a cancelled batch as done, and keeps nothing that tells the two apart.
     *
     * @param array<string, string>|null $records Of failed jobs, by UUID.
     * @return Answer
     */
    private static function describe(object $row, ?array $records): array
    {
        if ($row instanceof Batch) {
            $total = $row->totalJobs;
            $pending = $row->pendingJobs;
            $created = $row->createdAt->getTimestamp();
            $cancelled = $row->cancelledAt?->getTimestamp();
            $finished = $row->finishedAt?->getTimestamp();
        } else {
            $total = $row->total_jobs;
            $pending = $row->pending_jobs;
            $created = $row->created_at;
            $cancelled = $row->cancelled_at;
            $finished = $row->finished_at;
        }
        $time = static fn (mixed $unix): ?string => $unix ? gmdate('Y-m-d\TH:i:s\Z', (int) $unix) : null;
        $failed = count(self::failedJobIds($row));
        $recorded = count(array_intersect_key(array_flip(self::failedJobIds($row)), $records ?? []));

        return [
            'id' => $row->id,
            'name' => substr((string) $row->name, 0, 300),
            'state' => match (true) {
                (bool) $cancelled => 'cancelled',
                $pending > $failed => 'running',
                $failed > 0 => 'failed',
                default => 'finished',
            },
            'total' => (int) $total,
            'done' => $total - $pending,
            'done_includes_skipped' => (bool) $cancelled,
            'failed' => $failed,
            'retryable' => $cancelled ? 0 : $recorded,
            'retried_or_forgotten' => $records === null ? null : $failed - $recorded,
            'created_at' => $time($created),
            'finished_at' => $time($finished),
        ];
    }
}
