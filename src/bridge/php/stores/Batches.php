<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Bus\Batch;
use Illuminate\Bus\BatchRepository;
use Illuminate\Bus\DatabaseBatchRepository;
use Illuminate\Database\Query\Builder;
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
        [$limit, $before] = [Clerk::limit($request), ($request['before'] ?? '') ?: null];
        $query = $this->table()?->orderByDesc('id')->limit($limit + 1);
        $rows = ($before === null ? $query : $query?->where('id', '<', $before))?->get()->all()
            ?? $this->store->get($limit + 1, $before);
        $batches = array_map(static fn (object $row): array => self::describe($row), $rows);
        $next = isset($batches[$limit]) ? $batches[$limit - 1]['id'] : null;

        return ['batches' => array_slice($batches, 0, $limit), 'next' => $next];
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function show(array $request): array
    {
        $row = $this->find(Clerk::ids($request)[0]);

        return self::describe($row) + ['failed_job_ids' => array_slice(self::failures($row), 0, 10_000)];
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function retry(array $request): array
    {
        $failuresOf = fn (string $id): array => self::failures($this->find($id));
        $ids = array_merge(...array_map($failuresOf, Clerk::ids($request)));

        return $ids === []
            ? throw new RuntimeException('no job of this batch has failed')
            : (new FailedJobs($this->app))->retry(['ids' => implode(',', $ids)]);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function forget(array $request): array
    {
        return Clerk::each(Clerk::ids($request), fn (string $id) => $this->store->delete($this->find($id)->id));
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function prune(array $request): array
    {
        $said = Clerk::artisan($this->app, 'queue:prune-batches', ['--hours' => (int) $request['hours']]);

        return ['count' => preg_match('/\d+/', $said, $n) ? (int) $n[0] : 0, 'error_count' => 0, 'errors' => []];
    }

    private function find(string $id): object
    {
        $table = $this->table();

        return ($table === null ? $this->store->find($id) : $table->where('id', $id)->first())
            ?? throw new RuntimeException('no such batch');
    }

    private function table(): ?Builder
    {
        return $this->store instanceof DatabaseBatchRepository
            ? Inside::get($this->store, 'connection')->table(Inside::get($this->store, 'table'))->select(self::COLUMNS)
            : null;
    }

    /** @return list<string> Laravel's count of failures does not fall after a retry, and this list does. */
    private static function failures(object $row): array
    {
        return array_values((array) ($row instanceof Batch ? $row->failedJobIds : json_decode($row->failed_job_ids)));
    }

    /** @return Answer */
    private static function describe(object $row): array
    {
        [$total, $pending, $created, $cancelled, $finished] = $row instanceof Batch
            ? [$row->totalJobs, $row->pendingJobs, $row->createdAt->getTimestamp(), $row->cancelledAt?->getTimestamp(),
                $row->finishedAt?->getTimestamp()]
            : [$row->total_jobs, $row->pending_jobs, $row->created_at, $row->cancelled_at, $row->finished_at];
        $time = static fn (mixed $unix): ?string => $unix ? gmdate('Y-m-d\TH:i:s\Z', (int) $unix) : null;
        $failed = count(self::failures($row));

        return [
            'id' => $row->id,
            'name' => substr((string) $row->name, 0, 300),
            'state' => $cancelled ? 'cancelled' : ($pending > $failed ? 'running' : ($failed ? 'failed' : 'finished')),
            'total' => (int) $total,
            'done' => $total - $pending,
            'failed' => $failed,
            'created_at' => $time($created),
            'finished_at' => $time($finished),
        ];
    }
}
