<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Queue\MaxAttemptsExceededException;
use Illuminate\Queue\Worker;
use Throwable;

/** Judges a job whose last attempt took its worker down, by the marks that the hand-back has put in its payload. */
final class Crashes
{
    /** How the master starts the cause for a job that Laravel's alarm could not interrupt. */
    private const HUNG = 'hung: ';

    public function __construct(private Worker $worker, private int $maxCrashes)
    {
    }

    /** Out of tries, Laravel would fail it too, with the same exception, but could not say why. */
    public function failIfDue(Job $job, int $tries): void
    {
        $payload = $job->payload();
        [$name, $crashes, $cause] = [$job->resolveName(), (int) $payload['drover:crashes'], $payload['drover:cause']];
        if ($job->attempts() > $tries || time() > (($payload['retryUntil'] ?? 0) ?: PHP_INT_MAX)) {
            $words = "$name has been attempted too many times. The last attempt took its worker down: $cause";
            $this->fail($job, self::maxAttemptsError($job, $words));
        } elseif ($this->maxCrashes > 0 && $crashes >= $this->maxCrashes) {
            $words = "$name took its worker down $crashes times in a row. The last time: $cause";
            $this->fail($job, new WorkerCrashed($words));
        } elseif (str_starts_with($cause, self::HUNG)) {
            // What Laravel would have done, had its alarm come through.
            $error = self::maxAttemptsError($job, "$name has timed out: $cause");
            foreach (['markJobAsFailedIfWillExceedMaxExceptions', 'markJobAsFailedIfItShouldFailOnTimeout'] as $check) {
                Inside::method($this->worker, $check)?->__invoke($job->getConnectionName(), $job, $error);
            }
        }
    }

    private static function maxAttemptsError(Job $job, string $words): Throwable
    {
        $error = new MaxAttemptsExceededException($words);
        if (Inside::has($error, 'job')) {
            Inside::set($error, 'job', $job);
        }

        return $error;
    }

    /** The failed-jobs store gets the payload with a clean count, so that `queue:retry` starts afresh. */
    private function fail(Job $job, Throwable $error): void
    {
        $clean = preg_replace('/"drover:crashes":\d+/', '"drover:crashes":0', $job->getRawBody()) ?? $job->getRawBody();
        if ($job instanceof DatabaseJob) {
            Inside::get($job->getJobRecord(), 'record')->payload = $clean;
        } else {
            Inside::set($job, 'job', $clean);
        }
        $job->fail($error);
    }
}
