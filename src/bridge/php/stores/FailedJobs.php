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
        [$limit, $before] = [Clerk::limit($request), (int) ($request['before'] ?? 0) ?: PHP_INT_MAX];
        if ($query = $this->query($request)) {
            [$total, $newest] = [(clone $query)->count(), (int) $this->table()?->max('id')];
            // One at a time, since a payload may have megabytes.
            $rows = $query->where('id', '<', $before)->orderByDesc('id')->limit($limit + 1)->pluck('id')->all();
            $load = fn (mixed $row): mixed => $this->table()?->where('id', $row)->first();
        } else {
            $all = array_reverse($this->matching($request));
            $total = $newest = count($all);
            $rows = array_slice(array_reverse(range(0, min($total, $before - 1))), 0, -1);
            $rows = array_slice($rows, 0, $limit + 1);
            $load = static fn (int $row): mixed => $all[$row - 1];
        }
        $jobs = [];
        foreach (array_slice($rows, 0, $limit) as $row) {
            if ($job = $load($row)) {
                $jobs[] = $this->summary($job);
            }
        }

        return ['total' => $total, 'jobs' => $jobs, 'next' => isset($rows[$limit]) ? (string) $rows[$limit - 1] : null]
            + ['first' => (string) ($newest + 1)];
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function show(array $request): array
    {
        $job = $this->find(Clerk::ids($request)[0]);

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
        return Clerk::each($this->chosen($request), fn (string $id) => $this->retryOne($this->find($id)));
    }

    /**
     * Laravel pushes and then forgets, which loses the record of a job that fails again at once, and lets two retries
     * both push. Here the record goes first. In a table that is one transaction with the push.
     */
    private function retryOne(object $job): void
    {
        $claim = fn (): bool => $this->store->forget($job->id) ?: throw new RuntimeException('no such failed job');
        if ($table = $this->table()) {
            $table->getConnection()->transaction(function () use ($claim, $job): void {
                $claim();
                $this->push(clone $job);
            });

            return;
        }
        $claim();
        try {
            $this->push(clone $job);
        } catch (Throwable $error) {
            $this->store->log($job->connection, $job->queue, $job->payload, new RuntimeException($job->exception));
            throw $error;
        }
    }

    /** Through `queue:retry`, which is shown a store of this one job. */
    private function push(object $job): void
    {
        // Its wait starts now.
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
        Clerk::artisan($this->app, 'queue:retry', ['id' => [(string) $job->id]]);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function forget(array $request): array
    {
        return Clerk::each($this->chosen($request), fn (string $id) => $this->store->forget($this->find($id)->id));
    }

    /** @return Answer */
    public function flush(): array
    {
        return $this->removeBy('queue:flush', []);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function prune(array $request): array
    {
        return $this->removeBy('queue:prune-failed', ['--hours' => (int) $request['hours']]);
    }

    /**
     * @param array<string, int> $options
     * @return Answer
     */
    private function removeBy(string $command, array $options): array
    {
        $count = fn (): int => $this->table()?->count() ?? count($this->store->all());
        $before = $count();
        Clerk::artisan($this->app, $command, $options);

        return ['count' => max(0, $before - $count()), 'error_count' => 0, 'errors' => []];
    }

    /**
     * With `all`, the oldest first, and only those that have failed so far: a retried job may fail again at once.
     *
     * @param Request $request
     * @return iterable<string>
     */
    private function chosen(array $request): iterable
    {
        $before = (int) ($request['before'] ?? 0) ?: PHP_INT_MAX;
        if (($request['all'] ?? '') !== 'true') {
            yield from Clerk::ids($request);
        } elseif ($query = $this->query($request)) {
            $query->where('id', '<=', min($before - 1, (int) (clone $query)->max('id')))->orderBy('id')->limit(500);
            $key = $this->store instanceof DatabaseUuidFailedJobProvider ? 'uuid' : 'id';
            for ($last = 0; $page = (clone $query)->where('id', '>', $last)->pluck($key, 'id')->all();) {
                $last = array_key_last($page);
                yield from array_map('strval', $page);
            }
        } else {
            $jobs = array_slice(array_reverse($this->matching($request)), 0, $before - 1);
            yield from array_map('strval', array_column($jobs, 'id'));
        }
    }

    private function find(string $id): object
    {
        $job = $this->store->find($id);

        // MySQL takes `12abc` for the row 12.
        return $job && (string) ((object) $job)->id === $id
            ? (object) $job
            : throw new RuntimeException('no such failed job');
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
            'tags' => Tags::inPayload($payload),
        ];
    }

    private function table(): ?Builder
    {
        $table = Inside::method($this->store, 'getTable')?->__invoke();

        return $table instanceof Builder ? $table : null;
    }

    /** @param Request $request */
    private function query(array $request): ?Builder
    {
        $query = $this->table();
        if (($request['queue'] ?? '') !== '') {
            $query?->where('queue', $request['queue']);
        }
        if (($search = $request['search'] ?? '') !== '') {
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
        [$queue, $search] = [$request['queue'] ?? '', $request['search'] ?? ''];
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
