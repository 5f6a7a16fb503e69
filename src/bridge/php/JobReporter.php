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
use Illuminate\Queue\MaxAttemptsExceededException;
use Symfony\Component\Console\Input\InputInterface;

/**
 * Tells the master which job runs, and keeps the job's record: a file with the ready message, the job message and the
 * reservation's ticket. The master reads it only to renew or hand back a reservation, and so can the next master.
 *
 * An empty record means that no job can be running. One of a single byte, which takes no disk space, means that the
 * record cannot be kept.
 */
final class JobReporter
{
    private const INTERRUPTIBLE = 'Illuminate\Contracts\Queue\Interruptible';

    public int $count = 0;

    private ?Job $job = null;
    /** @var resource|false */
    private $record;
    private string $readyLine = '';
    private int $recordOffset = 0;
    private ?InputInterface $input = null;
    private Popper $popper;
    private string $ticket = '';
    private Tags $tags;
    private string $error = '';
    private bool $crashedBefore = false;
    private bool $knowsInterruptible = false;

    public function __construct(private Channel $channel, private int $maxCrashes)
    {
        $this->tags = new Tags();
        $this->record = @fopen(Channel::file('job'), 'we');
    }

    public function listen(Dispatcher $events): void
    {
        $events->listen(JobProcessing::class, function (JobProcessing $event): void {
            // A sync job raises the same event, inside another job or during the boot.
            if ($this->input !== null && $this->job === null && !$event->job instanceof SyncJob) {
                $this->start($event->job, $this->input);
            }
        });
        $events->listen([JobExceptionOccurred::class, JobFailed::class], function (mixed $event): void {
            if ($event->job === $this->job && $event->exception !== null) {
                $words = Channel::describe(Channel::cause($event->exception));
                $this->error = substr($event->exception::class . ": $words", 0, 300);
            }
        });
    }

    /** @param array<string, mixed> $ready */
    public function begin(InputInterface $input, array $ready, Dispatcher $events, Popper $popper): void
    {
        // Only now, so that Laravel's own listener has logged the job's start first.
        $events->listen(JobProcessing::class, function (JobProcessing $event) use ($input): void {
            if ($this->crashedBefore && $event->job === $this->job) {
                $this->failIfOutOfTries($event->job, $input);
            }
        });
        $this->input = $input;
        $this->popper = $popper;
        $this->knowsInterruptible = interface_exists(self::INTERRUPTIBLE);
        $this->readyLine = Channel::encode($ready);
        $this->keep('');
    }

    private function start(Job $job, InputInterface $input): void
    {
        $this->job = $job;
        $payload = $job->payload();
        $attempt = $job->attempts();
        $delays = explode(',', (string) ($payload['backoff'] ?? $input->getOption('backoff')));
        $isLastTry = $attempt >= self::triesOf($payload, $input);
        [$this->ticket, $lease] = $this->popper->driver->reservation($job);
        $message = [
            'type' => 'job',
            'number' => ++$this->count,
            'id' => substr((string) ($payload['uuid'] ?? $job->getJobId()), 0, 100),
            'name' => substr((string) ($payload['displayName'] ?? $payload['job'] ?? ''), 0, 300),
            'queue' => $this->popper->popped,
            'attempt' => $attempt,
            'timeout' => (int) ($payload['timeout'] ?? $input->getOption('timeout')),
            'backoff' => $isLastTry ? 0 : (int) ($delays[$attempt - 1] ?? end($delays)),
            'interruptible' => $this->knowsInterruptible
                && is_subclass_of($payload['data']['commandName'] ?? '', self::INTERRUPTIBLE),
            'started' => hrtime(true) / 1e9,
            'length' => strlen($this->ticket),
            'lease' => $lease,
            'due' => self::dueAt($job, $payload),
        ];
        $line = Channel::encode($message);
        if (!$this->keep($line . $this->ticket) && strlen($this->ticket) < 200_000) {
            $line = Channel::encode($message + ['text' => $this->ticket]);
        }
        $this->channel->write($line);
        $this->tags->begin($payload);
        // An attempt that ended in any other way since the last crash breaks the row.
        $this->crashedBefore = ($payload['drover:attempt'] ?? null) === $attempt - 1;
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

    /** The running job has ended its reservation, which the master must then leave alone. */
    public function settle(string $ticket): void
    {
        if ($this->job !== null && $ticket === $this->ticket) {
            $this->channel->tell('settled', $this->ticket = '');
        }
    }

    /** False if the record cannot be written, as on a full disk. */
    private function keep(string $entry): bool
    {
        if ($this->record === false) {
            return false;
        }
        $entry = $this->recordOffset === 0 ? $this->readyLine . $entry : $entry;
        $kept = fseek($this->record, $this->recordOffset) === 0 && @fwrite($this->record, $entry) === strlen($entry);
        $this->recordOffset = $kept ? strlen($this->readyLine) : 0;
        if (!$kept) {
            @ftruncate($this->record, 1);
        }

        return $kept;
    }

    /** @param array<string, mixed> $payload */
    private static function triesOf(array $payload, InputInterface $input): int
    {
        $tries = isset($payload['retryUntil']) ? 0 : (int) ($payload['maxTries'] ?? $input->getOption('tries'));

        return $tries > 0 ? $tries : PHP_INT_MAX;
    }

    /** Out of tries, Laravel would fail it too, with the same exception, but could not say why. */
    private function failIfOutOfTries(Job $job, InputInterface $input): void
    {
        $payload = $job->payload();
        [$name, $crashes, $cause] = [$job->resolveName(), (int) $payload['drover:crashes'], $payload['drover:cause']];
        if ($job->attempts() > self::triesOf($payload, $input)) {
            $error = new MaxAttemptsExceededException(
                "$name has been attempted too many times. The last attempt took its worker down: $cause",
            );
            if (Inside::has($error, 'job')) {
                Inside::set($error, 'job', $job);
            }
        } elseif ($this->maxCrashes > 0 && $crashes >= $this->maxCrashes) {
            $error = new WorkerCrashed("$name took its worker down $crashes times in a row. The last time: $cause");
        } else {
            return;
        }
        // The failed-jobs store gets the payload with a clean count, so that `queue:retry` starts afresh.
        $clean = str_replace("\"drover:crashes\":$crashes", '"drover:crashes":0', $job->getRawBody());
        if ($job instanceof DatabaseJob) {
            Inside::get($job->getJobRecord(), 'record')->payload = $clean;
        } else {
            Inside::set($job, 'job', $clean);
        }
        $job->fail($error);
    }

    public function hasFailed(): bool
    {
        return $this->job !== null && $this->job->hasFailed();
    }

    /** Reports the outcome of the job that has just ended, if there was one. */
    public function finish(int $memory): bool
    {
        if ($this->job === null) {
            return false;
        }
        $outcome = match (true) {
            $this->job->hasFailed() => 'failed',
            $this->job->isReleased() || !$this->job->isDeleted() => 'released',
            default => 'done',
        };
        $this->channel->send(['type' => 'done', 'text' => $outcome, 'memory' => $memory, 'at' => hrtime(true) / 1e9]
            + array_filter(['tags' => $this->tags->text(), 'error' => $this->error]));
        [$this->job, $this->ticket, $this->error] = [null, '', ''];

        return true;
    }

    /** Empties the record, so that a later master takes this worker's exit for no crash. */
    public function end(): void
    {
        if ($this->record !== false) {
            @ftruncate($this->record, 0);
        }
    }
}
