<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Events\JobExceptionOccurred;
use Illuminate\Queue\Events\JobFailed;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Queue\Jobs\SyncJob;
use Illuminate\Queue\MaxAttemptsExceededException;
use Symfony\Component\Console\Input\InputInterface;

/**
 * Tells the master which job runs, what it holds, and how it has ended. A job's body need not be Laravel's JSON, so
 * each read of its payload is guarded.
 */
final class JobReporter
{
    private const INTERRUPTIBLE = 'Illuminate\Contracts\Queue\Interruptible';
    private const WARNING_LIMIT = 100;
    private const WARN_EVERY = 600;

    public int $count = 0;
    public bool $lastJobFailed = false;
    private ?Job $job = null;
    private string $name = '';
    private mixed $displayName = null;
    private string $startMessage = '';
    private Record $record;
    private Details $details;
    private ActivityTracker $activity;
    private ?InputInterface $input = null;
    private QueuePopper $popper;
    private WorkerMonitor $monitor;
    private JobCleanup $cleanup;
    private LockTracker $lockTracker;
    private string $ticket = '';
    private JobTags $tags;
    private string $error = '';
    private int $tries = 0;
    private bool $ticketIsBody = false;
    private bool $crashedBefore = false;
    private bool $timedOut = false;
    private bool $wasOutOfTries = false;
    private bool $supportsInterruptible = false;
    /** @var array<string, int> When each warning was last sent, by its text. */
    private array $warnings = [];

    public function __construct(private Channel $channel)
    {
        $this->tags = new JobTags(fn () => $this->reportAttempt());
        $this->record = new Record();
        $this->details = new Details();
        $this->activity = new ActivityTracker($channel, $this->details);
    }

    public function listen(Dispatcher $events): void
    {
        $onProcessing = function (JobProcessing $event): void {
            // A sync job raises the same event, inside another job or during the boot.
            if ($this->input !== null && $this->job === null && !$event->job instanceof SyncJob) {
                $this->start($event->job);
            }
        };
        $onError = function (mixed $event): void {
            if ($event->job === $this->job && $event->exception !== null) {
                $this->cleanup->noteError($event);
                $text = ErrorText::withoutQuery($event->exception);
                $this->error = substr($event->exception::class . ": $text", 0, 300);
                $this->wasOutOfTries = $event->exception instanceof MaxAttemptsExceededException
                    || $event->exception instanceof WorkerCrashed;
            }
        };
        $onFailed = function (JobFailed $event): void {
            if ($event->job === $this->job) {
                $this->tags->addToBodyOf($event->job);
            }
        };
        $events->listen(JobProcessing::class, ErrorGuard::listener($onProcessing));
        $events->listen([JobExceptionOccurred::class, JobFailed::class], ErrorGuard::listener($onError));
        $events->listen(JobFailed::class, ErrorGuard::listener($onFailed));
    }

    /** @param array<string, mixed> $ready */
    public function begin(
        InputInterface $input,
        array $ready,
        QueuePopper $popper,
        JobCleanup $cleanup,
        WorkerMonitor $monitor,
    ): void {
        $this->monitor = $monitor;
        $this->input = $input;
        $this->popper = $popper;
        $this->cleanup = $cleanup;
        $this->ticketIsBody = $ready['driver'] === 'redis' && $popper->driver instanceof RedisDriver;
        $this->supportsInterruptible = interface_exists(self::INTERRUPTIBLE);
        $this->record->begin(Channel::encode($ready));
        ErrorGuard::run(fn () => $this->activity->listen(Container::getInstance()['events']));
    }

    /** Call this after Laravel has registered its own listeners, so that they log a job's start before it is failed. */
    public function listenForCrashedJobs(Dispatcher $events, Crashes $crashes): void
    {
        // This listener has no ErrorGuard: what failed() throws is the job's own error, and Laravel reports it.
        $events->listen(JobProcessing::class, function (JobProcessing $event) use ($crashes): void {
            if ($this->crashedBefore && $event->job === $this->job) {
                TimeoutAlarm::suspendFor(function () use ($crashes, $event): void {
                    // The stock worker sets no time limit on failed() after a timeout, so none applies here either.
                    $this->setTimedOut(true);
                    $crashes->failIfDue($event->job, $this->tries);
                    $this->setTimedOut($this->hasFailed());
                });
            }
        });
        $events->listen(JobFailed::class, ErrorGuard::listener(function (JobFailed $event): void {
            if ($this->crashedBefore && $event->job === $this->job) {
                $this->tags->addToRecordOf($event->job);
            }
        }));
    }

    private function setTimedOut(bool $timedOut): void
    {
        $this->timedOut = $timedOut;
        $this->reportAttempt();
    }

    public function isRunning(): bool
    {
        return $this->job !== null;
    }

    /** The name in the running job's payload. Null for any other job, and for a payload without one. */
    public function displayNameOf(object $job): ?string
    {
        return $job === $this->job && is_string($this->displayName) ? ($this->displayName ?: null) : null;
    }

    private function start(Job $job): void
    {
        $this->job = $job;
        $this->timedOut = false;
        $this->crashedBefore = false;
        $payload = (array) ErrorGuard::run(static fn (): mixed => $job->payload());
        $this->displayName = $payload['displayName'] ?? null;
        $this->wasOutOfTries = false;
        $this->tags->begin($payload);
        $this->reportStart($job, $payload);
        $this->lockTracker = LockTracker::begin(
            fn () => $this->reportAttempt(),
            fn (string $text) => $this->warn($text),
        );
        if ($this->lockTracker->mustWait()) {
            $this->reportAttempt();
        }
        TimeoutAlarm::onTimeout(function (): void {
            $this->setTimedOut(true);
            $this->cleanup->beforeTimeout();
        });
        $this->cleanup->begin($job);
        $this->tags->awaitOwnTags($payload);
    }

    /** @param array<string, mixed> $payload */
    private function reportStart(Job $job, array $payload): void
    {
        $reservation = ErrorGuard::run(fn (): array => $this->popper->driver->reservation($job));
        [$this->ticket, $lease] = $reservation ?? ['', 0];
        $this->count++;
        $message = [
            'type' => 'job',
            'number' => $this->count,
            'queue' => $this->popper->lastQueue,
            'started' => hrtime(true) / 1e9,
            'cpu' => $this->monitor->cpuSeconds(),
            'length' => strlen($this->ticket),
            'lease' => $lease,
            'was_held' => $this->popper->permits->jobWasHeld,
            'due' => ErrorGuard::run(static fn (): int => self::availableAt($job, $payload)) ?? 0,
        ];
        $message += ErrorGuard::run(fn (): array => $this->describe($job, $payload)) ?? ['name' => $job::class];
        $message += array_filter(['tags' => $this->tags->asLines()]);
        $line = Channel::encode($message);
        $this->startMessage = $line;
        $this->activity->begin($this->count);
        if (!$this->ticketIsBody) {
            ErrorGuard::run(fn () => $this->details->writeBody($this->count, (string) $job->getRawBody()));
        }
        $isRecorded = $this->record->writeJob($line . $this->ticket);
        // If the master cannot read the ticket from the record, it gets it in the message, unless it is too long.
        if (!$isRecorded && strlen($this->ticket) < 200_000) {
            $line = Channel::encode($message + ['text' => $this->ticket]);
        }
        $this->channel->write($line);
        $this->name = $message['name'];
    }

    /**
     * @param array<string, mixed> $payload
     * @return array<string, mixed>
     */
    private function describe(Job $job, array $payload): array
    {
        $attempt = (int) $job->attempts();
        $delays = explode(',', (string) ($payload['backoff'] ?? $this->input?->getOption('backoff')));
        $tries = (int) ($payload['maxTries'] ?? $this->input?->getOption('tries'));
        $this->tries = $tries > 0 && empty($payload['retryUntil']) ? $tries : PHP_INT_MAX;
        // Only crashes in a row count, so the marks in the payload must be those of the previous attempt.
        $this->crashedBefore = ($payload['drover:attempt'] ?? null) === $attempt - 1
            && is_int($payload['drover:crashes'] ?? null)
            && is_string($payload['drover:cause'] ?? null);

        return [
            'id' => substr((string) ($payload['uuid'] ?? $job->getJobId()), 0, 100),
            'name' => substr((string) ($payload['displayName'] ?? $payload['job'] ?? $job::class), 0, 300),
            'attempt' => $attempt,
            'timeout' => TimeoutAlarm::secondsLeft()
                ?? (int) ($payload['timeout'] ?? $this->input?->getOption('timeout')),
            'backoff' => (int) ($delays[$attempt - 1] ?? end($delays)),
            'last_try' => $attempt >= $this->tries,
            'retry_until' => (int) ($payload['retryUntil'] ?? 0),
            'interruptible' => $this->supportsInterruptible
                && is_subclass_of($payload['data']['commandName'] ?? '', self::INTERRUPTIBLE),
        ];
    }

    /**
     * When this attempt became ready, in Unix seconds, or 0 if nothing records that.
     *
     * @param array<string, mixed> $payload
     */
    private static function availableAt(Job $job, array $payload): int
    {
        if ($job instanceof DatabaseJob) {
            $row = ProtectedAccess::get($job->getJobRecord(), 'record');

            return (int) (QueueRows::isGroup((int) $row->available_at) ? $row->created_at : $row->available_at);
        }

        return isset($payload['createdAt']) && $job->attempts() === 1
            ? (int) $payload['createdAt'] + (int) ($payload['delay'] ?? 0)
            : 0;
    }

    private function reportAttempt(): void
    {
        // A process that the job has forked must not write to the worker's channel or record.
        if ($this->job === null || !$this->channel->belongsToThisProcess()) {
            return;
        }
        $locks = $this->encodeLocks();
        $line = Channel::encode([
            'type' => 'attempt',
            'number' => $this->count,
            'timed_out' => $this->timedOut,
            'must_wait' => $this->lockTracker->mustWait() || $locks === null,
            'locks' => $locks ?? '',
            'tags' => $this->tags->asLines(),
        ]);
        $this->record->writeAttempt($line);
        $this->channel->write($line);
    }

    /** Gives the attempt's locks as JSON, an empty string if it has none, or null if they cannot be sent. */
    private function encodeLocks(): ?string
    {
        if ($this->lockTracker->locks === []) {
            return '';
        }
        $json = json_encode(array_values($this->lockTracker->locks));

        return $json !== false && strlen($json) <= 16_000 ? $json : null;
    }

    /** Warns the operator about a class, by default the latest job's. A warning is repeated only after WARN_EVERY. */
    public function warn(string $text, ?string $name = null): void
    {
        $text = ($name ?? $this->name) . " $text";
        if (time() - ($this->warnings[$text] ?? 0) > self::WARN_EVERY && $this->channel->belongsToThisProcess()) {
            $this->warnings = array_slice([$text => time()] + $this->warnings, 0, self::WARNING_LIMIT);
            $this->channel->sendText('warning', $text);
        }
    }

    /** The running job has ended its reservation, which the master must then leave alone. */
    public function reportSettled(string $ticket): void
    {
        if ($this->job !== null && $ticket === $this->ticket) {
            $this->ticket = '';
            $this->channel->sendText('settled', '');
        }
    }

    public function hasFailed(): bool
    {
        return (bool) ErrorGuard::run(fn (): mixed => $this->job?->hasFailed());
    }

    /** Reports the outcome of the job that has just ended, if there was one. */
    public function finish(int $memory): bool
    {
        $job = $this->job;
        if ($job === null) {
            return false;
        }
        LockTracker::end();
        $this->activity->end();
        $this->cleanup->finish();
        $outcome = ErrorGuard::run(static fn (): string => match (true) {
            $job->hasFailed() => 'failed',
            $job->isReleased() || !$job->isDeleted() => 'released',
            default => 'done',
        });
        $message = ['type' => 'done', 'text' => $outcome ?? 'done', 'memory' => $memory, 'at' => hrtime(true) / 1e9];
        $message += array_filter(['tags' => $this->tags->asLines(), 'error' => $this->error]);
        $message += array_filter(['not_run' => $this->wasOutOfTries]);
        $this->channel->send($message);
        // The next master adds it to the history.
        if (!$this->channel->isOpen) {
            $this->details->writeLastJob($this->startMessage . Channel::encode($message));
        }
        $this->lastJobFailed = $outcome === 'failed' || $this->error !== '';
        $this->job = null;
        $this->ticket = '';
        $this->error = '';

        return true;
    }

    public function clearRecord(): void
    {
        $this->record->clear();
    }
}
