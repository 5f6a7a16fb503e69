<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Queue\MaxAttemptsExceededException;
use Illuminate\Queue\Worker;
use Throwable;

/**
 * Decides whether to fail a job whose last attempt took its worker down. It reads the `drover:*` keys that the
 * hand-back has put in the payload.
 */
final class Crashes
{
    /**
     * `drover:cause` starts with this marker if the job was killed because Laravel's alarm could not interrupt it. The
     * master's C++ has the same constant. Queued payloads hold it, so it is a stored format and must not be reworded.
     */
    private const HUNG_MARKER = 'hung: ';

    public function __construct(private Worker $worker, private int $maxCrashes)
    {
    }

    /**
     * A job that is out of tries is failed here, though Laravel would fail it with the same exception, because Laravel
     * could not give the cause.
     */
    public function failIfDue(Job $job, int $tries): void
    {
        $payload = $job->payload();
        $name = $job->resolveName();
        $crashes = (int) $payload['drover:crashes'];
        $cause = $payload['drover:cause'];
        $deadline = ($payload['retryUntil'] ?? 0) ?: PHP_INT_MAX;
        if ($job->attempts() > $tries || time() > $deadline) {
            $text = "$name has been attempted too many times. The last attempt crashed its worker: $cause";
            $this->fail($job, self::maxAttemptsError($job, $text));
        } elseif ($this->maxCrashes > 0 && $crashes >= $this->maxCrashes) {
            $text = "$name crashed its worker $crashes times in a row. The last time: $cause";
            $this->fail($job, new WorkerCrashed($text));
        } elseif (str_starts_with($cause, self::HUNG_MARKER)) {
            // Laravel's timeout handler would have made these two checks, had the alarm interrupted the job.
            $error = self::maxAttemptsError($job, "$name has timed out: $cause");
            foreach (['markJobAsFailedIfWillExceedMaxExceptions', 'markJobAsFailedIfItShouldFailOnTimeout'] as $check) {
                ProtectedAccess::method($this->worker, $check)?->__invoke($job->getConnectionName(), $job, $error);
            }
        }
    }

    private static function maxAttemptsError(Job $job, string $text): Throwable
    {
        $error = new MaxAttemptsExceededException($text);
        if (ProtectedAccess::has($error, 'job')) {
            ProtectedAccess::set($error, 'job', $job);
        }

        return $error;
    }

    /** The failed-jobs store gets the payload with a clean count, so that `queue:retry` starts afresh. */
    private function fail(Job $job, Throwable $error): void
    {
        $clean = preg_replace('/"drover:crashes":\d+/', '"drover:crashes":0', $job->getRawBody()) ?? $job->getRawBody();
        if ($job instanceof DatabaseJob) {
            ProtectedAccess::get($job->getJobRecord(), 'record')->payload = $clean;
        } else {
            ProtectedAccess::set($job, 'job', $clean);
        }
        $job->fail($error);
    }
}
