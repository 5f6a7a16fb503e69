<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Bus\Batch;
use Illuminate\Bus\Batchable;
use Illuminate\Bus\BatchRepository;
use Illuminate\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Throwable;

/** Keeps batches right when their jobs are deleted or restored. A batch goes on as if it had never had a deleted job. */
final class BatchCounts
{
    /** Only newer versions of Laravel have it. */
    private const FINISHED_EVENT = 'Illuminate\Bus\Events\BatchFinished';

    public function __construct(private Container $app)
    {
    }

    /**
     * @param array<WaitingJob> $jobs
     * @return list<Batch> Those that now wait for no job, and so need finish().
     */
    public function subtract(array $jobs): array
    {
        $ended = [];
        foreach (self::countsOf($jobs) as $id => $count) {
            $batch = $this->changeTotal($id, -$count);
            if ($batch !== null && $batch->pendingJobs <= $batch->failedJobs) {
                $ended[] = $batch;
            }
        }

        return $ended;
    }

    /** @param array<WaitingJob> $jobs */
    public function add(array $jobs): void
    {
        foreach (self::countsOf($jobs) as $id => $count) {
            $this->changeTotal($id, $count);
        }
    }

    /**
     * Does what the end of its last job would have done. A batch that has lost all its jobs calls nothing, since its
     * callbacks may go on with a chain.
     *
     * @return list<string> What its callbacks have thrown.
     */
    public function finish(Batch $batch): array
    {
        if ($batch->pendingJobs === 0) {
            $this->store()->markAsFinished($batch->id);
        }
        if ($batch->totalJobs === 0) {
            return [];
        }
        StoreRequest::finishBoot();
        $callbacks = $batch->pendingJobs === $batch->failedJobs ? $batch->options['finally'] ?? [] : [];
        if ($batch->pendingJobs === 0) {
            $announce = fn (Batch $ended) => $this->announce($ended);
            $callbacks = [$announce, ...$batch->options['then'] ?? [], ...$callbacks];
        }
        $errors = [];
        foreach ($callbacks as $callback) {
            try {
                $callback($batch->fresh() ?? $batch, null);
            } catch (Throwable $error) {
                $this->app->make(ExceptionHandler::class)->report($error);
                $errors[] = ErrorText::withoutQuery($error);
            }
        }

        return $errors;
    }

    private function announce(Batch $batch): void
    {
        if (class_exists(self::FINISHED_EVENT)) {
            $this->app['events']->dispatch(new (self::FINISHED_EVENT)($batch));
        }
    }

    /** The row stays locked from the change until it has been read, so only one process sees the batch end. */
    private function changeTotal(string $id, int $change): ?Batch
    {
        return $this->store()->transaction(function () use ($id, $change): ?Batch {
            $this->store()->incrementTotalJobs($id, $change);
            $batch = $this->store()->find($id);
            // Laravel has just cleared the time at which it finished.
            if ($batch?->cancelled()) {
                $this->store()->markAsFinished($id);
            }

            return $batch;
        });
    }

    /**
     * @param array<WaitingJob> $jobs
     * @return array<string, int> By batch.
     */
    private static function countsOf(array $jobs): array
    {
        $counts = [];
        foreach ($jobs as $job) {
            $ties = JobTies::of($job->payload());
            if ($ties->batch !== null && self::isBatchable($job->payload()->commandClass())) {
                $counts[$ties->batch] = ($counts[$ties->batch] ?? 0) + $ties->jobsInBatch;
            }
        }

        return $counts;
    }

    /** A class that this release lacks is taken at its word. */
    private static function isBatchable(string $class): bool
    {
        return !JobObject::exists($class) || in_array(Batchable::class, class_uses_recursive($class), true);
    }

    private function store(): BatchRepository
    {
        return $this->app->make(BatchRepository::class);
    }
}
