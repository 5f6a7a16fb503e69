<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Database\Query\Builder;
use Illuminate\Foundation\Application;
use Illuminate\Queue\Failed\DatabaseUuidFailedJobProvider;
use Illuminate\Queue\Failed\NullFailedJobProvider;
use Illuminate\Support\Carbon;
use RuntimeException;
use Throwable;

/**
 * The app's failed-jobs store. Laravel can only load all of it, so a table is paged through the store's query.
 *
 * @phpstan-type Request array<string, string>
 * @phpstan-type Answer array<string, mixed>
 */
final class FailedJobs
{
    private const SHOWN_BYTES = 256 << 10;

    private mixed $store;

    public function __construct(private Application $app)
    {
        $this->store = $app['queue.failer'];
        if ($this->store instanceof NullFailedJobProvider) {
            throw new RuntimeException('this app keeps no failed jobs; see `failed` in its config/queue.php');
        }
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function list(array $request): array
    {
        $limit = StoreRequest::limit($request);
        $before = self::before($request);
        $query = $this->query($request);
        // `$rows` holds positions, newest first. One more than the limit shows whether there is a next page.
        if ($query !== null) {
            $total = (clone $query)->count();
            $newest = (int) $this->table()?->max('id');
            $rows = $query->where('id', '<', $before)->orderByDesc('id')->limit($limit + 1)->pluck('id')->all();
            // Jobs are loaded one at a time, since a payload may have megabytes.
            $load = fn (mixed $row): mixed => $this->table()?->where('id', $row)->first();
        } else {
            // Without a table, a job's position is its number among the matches, from 1 for the oldest.
            $all = array_reverse($this->matching($request));
            $total = count($all);
            $newest = $total;
            $rows = array_slice(array_reverse(range(0, min($total, $before - 1))), 0, -1);
            $rows = array_slice($rows, 0, $limit + 1);
            $load = static fn (int $row): mixed => $all[$row - 1];
        }
        $jobs = [];
        foreach (array_slice($rows, 0, $limit) as $row) {
            $job = $load($row);
            if ($job) {
                $jobs[] = $this->summary($job);
            }
        }

        return [
            'total' => $total,
            'jobs' => $jobs,
            'next' => isset($rows[$limit]) ? (string) $rows[$limit - 1] : null,
            'first' => (string) ($newest + 1),
        ];
    }

    /** @param Request $request */
    private static function before(array $request): int
    {
        return (int) ($request['before'] ?? 0) ?: PHP_INT_MAX;
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function show(array $request): array
    {
        $job = $this->find(StoreRequest::ids($request)[0]);

        return $this->summary($job) + [
            'exception' => substr($job->exception, 0, self::SHOWN_BYTES),
            'payload' => substr($job->payload, 0, self::SHOWN_BYTES),
            'cut' => max(strlen($job->exception), strlen($job->payload)) > self::SHOWN_BYTES,
        ];
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function retry(array $request): array
    {
        $retry = fn (string $id) => $this->retryOne($this->find($id));

        return StoreRequest::each($this->selectedIds($request), $retry);
    }

    /**
     * Laravel pushes a job and then forgets its record. That loses the record of a job that fails again at once, and
     * lets two retries both push. So here the record is removed first; in a table, in one transaction with the push.
     */
    private function retryOne(object $job): void
    {
        $table = $this->table();
        if ($table !== null) {
            $table->getConnection()->transaction(function () use ($job): void {
                $this->forgetOrFail($job);
                $this->push(clone $job);
            });

            return;
        }
        $this->forgetOrFail($job);
        try {
            $this->push(clone $job);
        } catch (Throwable $error) {
            $this->store->log($job->connection, $job->queue, $job->payload, new RuntimeException($job->exception));
            throw $error;
        }
    }

    private function forgetOrFail(object $job): void
    {
        $wasThere = $this->store->forget($job->id);
        if (!$wasThere) {
            throw new RuntimeException('no such failed job');
        }
    }

    /** Pushes the job through `queue:retry`, which is given a stand-in for the store that holds only this job. */
    private function push(object $job): void
    {
        // A job's wait is measured from createdAt plus its delay, so createdAt is moved to make it start now.
        $since = time() - (int) (json_decode($job->payload)->delay ?? 0);
        $job->payload = preg_replace('/(?<=,"createdAt":)\d+/', "$since", $job->payload, 1);
        $this->app->instance('queue.failer', new class ($job) {
            public function __construct(private object $job)
            {
            }

            public function find(): object
            {
                return $this->job;
            }

            public function forget(): void
            {
            }
        });
        StoreRequest::artisan($this->app, 'queue:retry', ['id' => [(string) $job->id]]);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function forget(array $request): array
    {
        $forget = fn (string $id) => $this->store->forget($this->find($id)->id);

        return StoreRequest::each($this->selectedIds($request), $forget);
    }

    /** @return Answer */
    public function flush(): array
    {
        return $this->removeWithCommand('queue:flush', []);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function prune(array $request): array
    {
        return $this->removeWithCommand('queue:prune-failed', ['--hours' => (int) $request['hours']]);
    }

    /**
     * @param array<string, int> $options
     * @return Answer
     */
    private function removeWithCommand(string $command, array $options): array
    {
        $count = fn (): int => $this->table()?->count() ?? count($this->store->all());
        $before = $count();
        StoreRequest::artisan($this->app, $command, $options);

        return StoreRequest::succeeded(max(0, $before - $count()));
    }

    /**
     * Gives the ids that the request names or, with `all`, those that match it, oldest first. Jobs that fail meanwhile
     * are left out, because a retried job may fail again at once.
     *
     * @param Request $request
     * @return iterable<string>
     */
    private function selectedIds(array $request): iterable
    {
        if (($request['all'] ?? '') !== 'true') {
            yield from StoreRequest::ids($request);

            return;
        }
        $before = self::before($request);
        $query = $this->query($request);
        if ($query === null) {
            $jobs = array_slice(array_reverse($this->matching($request)), 0, $before - 1);
            yield from array_map('strval', array_column($jobs, 'id'));

            return;
        }
        $newest = (int) (clone $query)->max('id');
        $query->where('id', '<=', min($before - 1, $newest))->orderBy('id')->limit(500);
        $key = $this->store instanceof DatabaseUuidFailedJobProvider ? 'uuid' : 'id';
        $lastId = 0;
        do {
            $page = (clone $query)->where('id', '>', $lastId)->pluck($key, 'id')->all();
            $lastId = array_key_last($page);
            yield from array_map('strval', $page);
        } while ($page !== []);
    }

    private function find(string $id): object
    {
        $job = $this->store->find($id);
        // The id is compared again, because MySQL finds the row 12 when it is asked for `12abc`.
        if (!$job || (string) ((object) $job)->id !== $id) {
            throw new RuntimeException('no such failed job');
        }

        return (object) $job;
    }

    /** @return Answer */
    private function summary(object $job): array
    {
        $payload = (array) json_decode($job->payload, true);
        $hasUuid = $this->store instanceof DatabaseUuidFailedJobProvider;

        return [
            'id' => (string) ($hasUuid ? $job->uuid ?? $job->id : $job->id),
            'connection' => $job->connection,
            'queue' => $job->queue,
            'name' => substr((string) ($payload['displayName'] ?? $payload['job'] ?? ''), 0, 300),
            'failed_at' => Carbon::parse($job->failed_at)->toIso8601ZuluString(),
            'error' => preg_replace('/ in \/\S+:\d+$/', '', substr((string) strtok($job->exception, "\n"), 0, 500)),
            'tags' => JobTags::inPayload($payload),
        ];
    }

    private function table(): ?Builder
    {
        $table = ProtectedAccess::method($this->store, 'getTable')?->__invoke();

        return $table instanceof Builder ? $table : null;
    }

    /** @param Request $request */
    private function query(array $request): ?Builder
    {
        $query = $this->table();
        if (($request['queue'] ?? '') !== '') {
            $query?->where('queue', $request['queue']);
        }
        $search = $request['search'] ?? '';
        if ($search !== '') {
            $like = static fn (string $text): string => '%' . preg_replace('/[!%_]/', '!$0', $text) . '%';
            $query?->whereRaw(
                "(lower(payload) like lower(?) escape '!' or lower(exception) like lower(?) escape '!')",
                [$like(self::asInJson($search)), $like($search)],
            );
        }

        return $query;
    }

    /**
     * @param Request $request
     * @return list<object> newest first
     */
    private function matching(array $request): array
    {
        $queue = $request['queue'] ?? '';
        $search = $request['search'] ?? '';
        $jobs = array_map(static fn (mixed $job): object => (object) $job, [...$this->store->all()]);

        $matches = static fn (object $job): bool => in_array($queue, ['', $job->queue], true) && (
            stripos($job->payload, self::asInJson($search)) !== false || stripos($job->exception, $search) !== false
        );

        return array_values(array_filter($jobs, $matches));
    }

    private static function asInJson(string $text): string
    {
        return substr((string) json_encode($text, JSON_UNESCAPED_UNICODE), 1, -1);
    }
}
