<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Events\JobExceptionOccurred;
use Illuminate\Queue\Events\JobFailed;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Queue\Jobs\SyncJob;
use Symfony\Component\Console\Input\InputInterface;

/** Tells the master which job runs, what it holds, and how it has ended. A job's body need not be Laravel's JSON. */
final class JobReporter
{
    private const INTERRUPTIBLE = 'Illuminate\Contracts\Queue\Interruptible';
    private const WARNING_LIMIT = 100;
    private const WARN_EVERY = 600;

    public int $count = 0;
    private ?Job $job = null;
    private string $name = '';
    private Record $record;
    private ?InputInterface $input = null;
    private Popper $popper;
    private Cleanup $cleanup;
    private Claims $claims;
    private string $ticket = '';
    private Tags $tags;
    private string $error = '';
    private int $tries = 0;
    private bool $crashedBefore = false;
    private bool $timedOut = false;
    private bool $knowsInterruptible = false;
    /** @var array<string, int> when each was last sent */
    private array $warnings = [];

    public function __construct(private Channel $channel)
    {
        $this->tags = new Tags();
        $this->record = new Record();
    }

    public function listen(Dispatcher $events): void
    {
        $events->listen(JobProcessing::class, Guard::listener(function (JobProcessing $event): void {
            // A sync job raises the same event, inside another job or during the boot.
            if ($this->input !== null && $this->job === null && !$event->job instanceof SyncJob) {
                $this->start($event->job);
            }
        }));
        $events->listen([JobExceptionOccurred::class, JobFailed::class], Guard::listener(function (mixed $event): void {
            if ($event->job === $this->job && $event->exception !== null) {
                $this->cleanup->noteError($event);
                $words = Channel::describe(Channel::cause($event->exception));
                $this->error = substr($event->exception::class . ": $words", 0, 300);
            }
        }));
    }

    /** @param array<string, mixed> $ready */
    public function begin(InputInterface $input, array $ready, Popper $popper, Cleanup $cleanup): void
    {
        $this->input = $input;
        $this->popper = $popper;
        $this->cleanup = $cleanup;
        $this->knowsInterruptible = interface_exists(self::INTERRUPTIBLE);
        $this->record->begin(Channel::encode($ready));
    }

    /** Call once Laravel's own listeners are there, so that they have logged the job's start first. */
    public function judgeCrashes(Dispatcher $events, Crashes $crashes): void
    {
        // Not guarded: what failed() throws is the job's own error, and Laravel reports it.
        $events->listen(JobProcessing::class, function (JobProcessing $event) use ($crashes): void {
            if ($this->crashedBefore && $event->job === $this->job) {
                Alarm::suspendFor(function () use ($crashes, $event): void {
                    // After a timeout, the stock worker gives failed() all the time that it takes.
                    $this->setTimedOut(true);
                    $crashes->failIfDue($event->job, $this->tries);
                    $this->setTimedOut($this->hasFailed());
                });
            }
        });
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

    private function start(Job $job): void
    {
        [$this->job, $this->timedOut, $this->crashedBefore] = [$job, false, false];
        $payload = (array) Guard::run(static fn (): mixed => $job->payload());
        [$this->ticket, $lease] = Guard::run(fn (): array => $this->popper->driver->reservation($job)) ?? ['', 0];
        $message = ['type' => 'job', 'number' => ++$this->count, 'queue' => $this->popper->popped]
            + ['started' => hrtime(true) / 1e9, 'length' => strlen($this->ticket), 'lease' => $lease]
            + ['due' => Guard::run(static fn (): int => self::dueAt($job, $payload)) ?? 0]
            + (Guard::run(fn (): array => $this->describe($job, $payload)) ?? ['name' => $job::class]);
        $line = Channel::encode($message);
        if (!$this->record->keepJob($line . $this->ticket) && strlen($this->ticket) < 200_000) {
            $line = Channel::encode($message + ['text' => $this->ticket]);
        }
        $this->channel->write($line);
        $this->name = $message['name'];
        $this->claims = Claims::begin(fn () => $this->reportAttempt(), fn (string $text) => $this->warn($text));
        if ($this->claims->mustWait()) {
            $this->reportAttempt();
        }
        Alarm::onTimeout(function (): void {
            $this->setTimedOut(true);
            $this->cleanup->beforeTimeout();
        });
        $this->cleanup->begin($job);
        $this->tags->begin($payload);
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
        // An attempt that ended in any other way since the last crash breaks the row.
        $this->crashedBefore = ($payload['drover:attempt'] ?? null) === $attempt - 1
            && is_int($payload['drover:crashes'] ?? null) && is_string($payload['drover:cause'] ?? null);

        return [
            'id' => substr((string) ($payload['uuid'] ?? $job->getJobId()), 0, 100),
            'name' => substr((string) ($payload['displayName'] ?? $payload['job'] ?? $job::class), 0, 300),
            'attempt' => $attempt,
            'timeout' => Alarm::secondsLeft() ?? (int) ($payload['timeout'] ?? $this->input?->getOption('timeout')),
            'backoff' => (int) ($delays[$attempt - 1] ?? end($delays)),
            'last_try' => $attempt >= $this->tries,
            'retry_until' => (int) ($payload['retryUntil'] ?? 0),
            'interruptible' => $this->knowsInterruptible
                && is_subclass_of($payload['data']['commandName'] ?? '', self::INTERRUPTIBLE),
        ];
    }

    /**
     * When this attempt became ready, in Unix seconds, or 0 if nothing records that.
     *
     * @param array<string, mixed> $payload
     */
    private static function dueAt(Job $job, array $payload): int
    {
        if ($job instanceof DatabaseJob) {
            return (int) Inside::get($job->getJobRecord(), 'record')->available_at;
        }

        return isset($payload['createdAt']) && $job->attempts() === 1
            ? (int) $payload['createdAt'] + (int) ($payload['delay'] ?? 0)
            : 0;
    }

    private function reportAttempt(): void
    {
        // A job's own fork has no say on the channel.
        if ($this->job === null || !$this->channel->isOwn()) {
            return;
        }
        $locks = $this->claims->locks === [] ? '' : (string) json_encode(array_values($this->claims->locks));
        $isListed = strlen($locks) <= 16_000 && ($locks === '') === ($this->claims->locks === []);
        $line = Channel::encode(['type' => 'attempt', 'number' => $this->count, 'timed_out' => $this->timedOut]
            + ['must_wait' => $this->claims->mustWait() || !$isListed, 'locks' => $isListed ? $locks : '']);
        $this->record->keepAttempt($line);
        $this->channel->write($line);
    }

    /** Tells the operator something about the latest job's class. */
    public function warn(string $text, ?string $name = null): void
    {
        $text = ($name ?? $this->name) . " $text";
        if (time() - ($this->warnings[$text] ?? 0) > self::WARN_EVERY && $this->channel->isOwn()) {
            $this->warnings = array_slice([$text => time()] + $this->warnings, 0, self::WARNING_LIMIT);
            $this->channel->tell('warning', $text);
        }
    }

    /** The running job has ended its reservation, which the master must then leave alone. */
    public function settle(string $ticket): void
    {
        if ($this->job !== null && $ticket === $this->ticket) {
            $this->channel->tell('settled', $this->ticket = '');
        }
    }

    public function hasFailed(): bool
    {
        return (bool) Guard::run(fn (): mixed => $this->job?->hasFailed());
    }

    /** Reports the outcome of the job that has just ended, if there was one. */
    public function finish(int $memory): bool
    {
        if (($job = $this->job) === null) {
            return false;
        }
        Claims::end();
        $this->cleanup->finish();
        $outcome = Guard::run(static fn (): string => match (true) {
            $job->hasFailed() => 'failed',
            $job->isReleased() || !$job->isDeleted() => 'released',
            default => 'done',
        });
        $this->channel->send(['type' => 'done', 'text' => $outcome ?? 'done', 'memory' => $memory]
            + ['at' => hrtime(true) / 1e9] + array_filter(['tags' => $this->tags->text(), 'error' => $this->error]));
        [$this->job, $this->ticket, $this->error] = [null, '', ''];

        return true;
    }

    public function end(): void
    {
        $this->record->clear();
    }
}
