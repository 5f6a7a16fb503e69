<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Foundation\Application;
use Illuminate\Queue\Failed\NullFailedJobProvider;
use Illuminate\Support\Carbon;
use RuntimeException;
use Throwable;

/**
 * Shows, retries and removes the jobs in the app's failed-jobs store.
 *
 * @phpstan-type Request array<string, string>
 * @phpstan-type Answer array<string, mixed>
 */
final class FailedJobs
{
    private const SHOWN_BYTES = 256 << 10;

    private mixed $store;
    private FailedRecords $records;

    public function __construct(private Application $app)
    {
        $this->store = $app['queue.failer'];
        if ($this->store instanceof NullFailedJobProvider) {
            throw new RuntimeException('this app keeps no failed jobs; see `failed` in its config/queue.php');
        }
        $this->records = new FailedRecords($this->store);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function list(array $request): array
    {
        $limit = StoreRequest::limit($request);
        $filter = new JobFilter($request);
        $end = $this->records->newestPosition() + 1;
        // In a store that is no table, a later failure may come to have the position of an earlier one.
        $until = $this->records->table() === null ? min($filter->until ?? PHP_INT_MAX, time()) : $filter->until;
        $counts = ($request['count'] ?? '') !== 'quick';
        // One more than the limit shows whether there is a next page.
        [$total, $rows] = $this->records->page($filter, min(self::before($request), $end), $end, $limit + 1, $counts);
        $jobs = [];
        foreach (array_slice($rows, 0, $limit) as $row) {
            // Jobs are loaded one at a time, since a payload may have megabytes.
            $job = $this->records->at((int) $row);
            if ($job) {
                $jobs[] = $this->summary($job);
            }
        }

        return [
            'total' => $total,
            'jobs' => $jobs,
            'next' => isset($rows[$limit]) ? (string) $rows[$limit - 1] : null,
            'first' => (string) $end,
            'since' => $filter->since === null ? null : gmdate(DATE_ATOM, $filter->since),
            'until' => $until === null ? null : gmdate(DATE_ATOM, $until),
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
        $payload = new Payload($job->payload);
        $exception = substr((new ExceptionText($job->exception))->withShortMessages(), 0, self::SHOWN_BYTES);

        return $this->summary($job) + Arguments::answerFor($payload) + [
            'exception' => $exception,
            'payload' => substr($job->payload, 0, self::SHOWN_BYTES),
            'cut' => $exception !== $job->exception || strlen($job->payload) > self::SHOWN_BYTES,
        ];
    }

    /** @return Answer|null The job as `drover jobs show` has it. */
    public function withUuid(string $uuid): ?array
    {
        $job = $this->records->withUuid($uuid);
        if ($job === null) {
            return null;
        }
        $summary = $this->summary($job);
        $renamed = ['id' => $uuid, 'class' => $summary['name'], 'state' => 'ended', 'failed_job' => $summary['id']];
        unset($summary['name'], $summary['uuid']);

        return $renamed + $summary + Arguments::answerFor(new Payload($job->payload));
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function retry(array $request): array
    {
        $check = new RetryCheck($this->app);
        $retry = function (string $id) use ($check): void {
            $job = $this->find($id);
            $check->check($job);
            $this->retryOne($job);
        };

        return StoreRequest::each($this->selectedIds($request), $retry);
    }

    /**
     * Laravel pushes a job and then forgets its record. That loses the record of a job that fails again at once, and
     * lets two retries both push. So here the record is removed first; in a table, in one transaction with the push.
     */
    private function retryOne(object $job): void
    {
        $table = $this->records->table();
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
        $count = fn (): int => $this->records->table()?->count() ?? count($this->store->all());
        $before = $count();
        StoreRequest::artisan($this->app, $command, $options);

        return StoreRequest::succeeded(max(0, $before - $count()));
    }

    /**
     * Gives the ids that the request names or, with `all`, those that pass its filters, oldest first.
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
        foreach ($this->records->passing(new JobFilter($request), self::before($request)) as $job) {
            yield $this->records->idOf($job);
        }
    }

    /** @return array<string, true> Has the UUID of each job that passes, which is how a batch names its jobs. */
    public function uuidsPassing(JobFilter $filter): array
    {
        $uuids = [];
        foreach ($this->records->passing($filter, PHP_INT_MAX) as $job) {
            $uuids[(new Payload($job->payload))->uuid()] = true;
        }

        return $uuids;
    }

    /**
     * A job that is being retried, or has been forgotten, has no record.
     *
     * @param list<string> $uuids
     * @return array<string, string> The id of each record, by its job's UUID.
     */
    public function recordsOf(array $uuids): array
    {
        return $this->records->idsByUuid($uuids);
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
        $payload = new Payload($job->payload);

        return [
            'id' => $this->records->idOf($job),
            'uuid' => substr($payload->uuid(), 0, 100),
            'connection' => $job->connection,
            'queue' => $job->queue,
            'name' => substr($payload->name(), 0, 300),
            'failed_at' => Carbon::parse($job->failed_at)->toIso8601ZuluString(),
            'error' => (new ExceptionText($job->exception))->firstLine(),
            'tags' => $payload->shownTags(),
        ];
    }
}
