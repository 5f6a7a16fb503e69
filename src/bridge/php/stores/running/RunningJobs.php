<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Throwable;

/**
 * Reads the arguments of running jobs, and fails one whose worker the master has killed for `drover jobs cancel`.
 *
 * @phpstan-type Request array<string, string>
 * @phpstan-type Answer array<string, mixed>
 */
final class RunningJobs
{
    public function __construct(private Application $app, private AnswerFile $file)
    {
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function arguments(array $request): array
    {
        return Arguments::answerFor(new Payload($request['body']));
    }

    /**
     * @param Request $request `bodies` is JSON, by the jobs' ids.
     * @return Answer
     */
    public function search(array $request): array
    {
        $isFound = static fn (string $body): bool
            => JobFilter::occursIn((new Payload($body))->values(), $request['search']);
        $found = array_filter(json_decode($request['bodies'], true), $isFound);

        return ['ids' => array_map('strval', array_keys($found))];
    }

    /**
     * The record is written before the job leaves its queue, so that a failure in between loses nothing. The master
     * repeats a request that has failed.
     *
     * @param Request $request
     * @return Answer
     */
    public function cancel(array $request): array
    {
        $reason = new JobCancelled($request['reason']);
        $body = JobTags::addToBody($request['body'], self::ownTags($request)) ?? $request['body'];
        $this->record($request, $body, $reason);
        $wasReserved = Driver::forConnection($this->app, $request['connection'])
            ->deleteReservation($request['queue'], $request['ticket']);
        if (!$wasReserved) {
            $this->removeWaitingCopy($request);
        }
        // From here the job cannot run again, whatever the app's own code does to this process.
        $this->file->reportProgress(['is_removed' => true]);
        if ($request['locks'] !== '') {
            ErrorGuard::run(fn (): array => (new Locks($this->app))->release($request));
        }
        ['connection' => $connection, 'queue' => $queue, 'ids' => $id, 'attempt' => $attempt] = $request;
        $job = new CancelledJob($this->app, $connection, $queue, $id, $body, (int) $attempt);
        try {
            $job->fail($reason);
        } catch (Throwable $error) {
            $this->app->make(ExceptionHandler::class)->report($error);
        }

        return ['is_removed' => true];
    }

    /**
     * @param Request $request
     * @return list<string>
     */
    private static function ownTags(array $request): array
    {
        $reported = $request['tags'] === '' ? [] : explode("\n", $request['tags']);

        return array_values(array_diff($reported, (new Payload($request['body']))->tags()));
    }

    /** @param Request $request */
    private function record(array $request, string $body, Throwable $reason): void
    {
        $store = $this->app['queue.failer'];
        $uuid = (new Payload($body))->uuid();
        // A store that has numbers for ids may not take a UUID.
        $isRecorded = $uuid !== '' && (ErrorGuard::run(static fn (): mixed => $store->find($uuid))->id ?? '') === $uuid;
        if (!$isRecorded) {
            $store->log($request['connection'], $request['queue'], $body, $reason);
        }
    }

    /**
     * The job has released itself, or its reservation has run out.
     *
     * @param Request $request
     */
    private function removeWaitingCopy(array $request): void
    {
        $scope = ['ids' => $request['ids'], 'connections' => $request['connection'], 'queue' => $request['queue']];
        $search = ErrorGuard::run(fn (): WaitingSearch => new WaitingSearch($this->app, $scope));
        foreach ($search?->chunks(true) ?? [] as $backlog => $jobs) {
            if ($jobs !== []) {
                $backlog->remove($jobs);
            }
        }
    }
}
