<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Bus\BatchRepository;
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
        $hadLeft = !$wasReserved && !$this->removeWaitingCopy($request);
        $answer = ['is_removed' => true, 'had_left' => $hadLeft];
        // From here the job cannot run again, whatever the app's own code does to this process.
        $this->file->reportProgress($answer);
        if ($request['locks'] !== '') {
            ErrorGuard::run(fn (): array => (new Locks($this->app))->release($request));
        }
        ['connection' => $connection, 'queue' => $queue, 'ids' => $id, 'attempt' => $attempt] = $request;
        // Laravel may have completed or failed it already. Its batch must not count it twice, and its unique lock may
        // be another job's by now.
        if ($hadLeft) {
            return $answer;
        }
        StoreRequest::finishBoot();
        try {
            (new CancelledJob($this->app, $connection, $queue, $id, $body, (int) $attempt))->fail($reason);
        } catch (Throwable $error) {
            $this->app->make(ExceptionHandler::class)->report($error);
            $answer['error'] = substr(ErrorText::withoutQuery($error), 0, 300);
            $job = new WaitingJob($connection, $queue, $body, null);
            $job->attempts = (int) $attempt;
            $isLockFree = ErrorGuard::run(fn (): bool => $this->failWithoutObject($job, $reason));
            $answer['error'] .= $isLockFree ? '' : '; its unique lock or its batch may be left as it was';
        }

        return $answer;
    }

    /**
     * Most versions of Laravel free the lock and tell the batch only if they can make the job's object, which needs its
     * models. False if a lock is left.
     */
    private function failWithoutObject(WaitingJob $job, Throwable $reason): bool
    {
        $payload = $job->payload();
        if (ErrorGuard::run(static fn (): object => JobObject::of($payload)) !== null) {
            return true;
        }
        $id = JobTies::of($payload)->batch;
        $batch = $id === null ? null : $this->app->make(BatchRepository::class)->find($id);
        if ($batch !== null && !in_array($payload->uuid(), $batch->failedJobIds, true)) {
            $batch->recordFailedJob($payload->uuid(), $reason);
        }

        return (new UniqueLocks($this->app))->release($job);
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
     * There is one if the job has released itself, or its reservation has run out.
     *
     * @param Request $request
     */
    private function removeWaitingCopy(array $request): bool
    {
        $scope = ['ids' => $request['ids'], 'connections' => $request['connection'], 'queue' => $request['queue']];
        $search = ErrorGuard::run(fn (): WaitingSearch => new WaitingSearch($this->app, $scope));
        foreach ($search?->chunks(true) ?? [] as $backlog => $jobs) {
            if ($jobs !== []) {
                return $backlog->remove($jobs) !== [];
            }
        }

        return false;
    }
}
