<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Jobs\RedisJob;
use Illuminate\Queue\Jobs\SyncJob;
use Symfony\Component\Console\Input\InputInterface;

/**
 * Tells the master which job runs, and keeps the job's record: a file with the ready message, the job message and the
 * reserved payload. The master reads it only to renew or hand back a reservation, and so can the next master.
 */
final class JobReporter
{
    private const INTERRUPTIBLE = 'Illuminate\Contracts\Queue\Interruptible';

    public int $count = 0;

    private ?Job $job = null;
    /** @var resource|false */
    private $record = false;
    private int $recordOffset = 0;
    private ?InputInterface $input = null;
    private bool $knowsInterruptible = false;

    public function __construct(private Channel $channel, private int $maxCrashes)
    {
    }

    public function listen(Dispatcher $events): void
    {
        $events->listen(JobProcessing::class, function (JobProcessing $event): void {
            // A sync job raises the same event, inside another job or during the boot.
            if ($this->input !== null && $this->job === null && !$event->job instanceof SyncJob) {
                $this->start($event->job, $this->input);
            }
        });
    }

    /** @param array<string, mixed> $ready */
    public function begin(InputInterface $input, array $ready): void
    {
        $this->input = $input;
        $this->knowsInterruptible = interface_exists(self::INTERRUPTIBLE);
        $line = Channel::encode($ready);
        $this->record = @fopen(Channel::file('job'), 'r+e');
        if ($this->record !== false && @fwrite($this->record, $line) !== $this->recordOffset = strlen($line)) {
            $this->record = false;
        }
    }

    private function start(Job $job, InputInterface $input): void
    {
        $this->job = $job;
        $payload = $job->payload();
        $attempt = $job->attempts();
        $tries = (int) ($payload['maxTries'] ?? $input->getOption('tries'));
        $delays = explode(',', (string) ($payload['backoff'] ?? $input->getOption('backoff')));
        $isLastTry = !isset($payload['retryUntil']) && $tries > 0 && $attempt >= $tries;
        $reserved = $job instanceof RedisJob ? (string) $job->getReservedJob() : '';
        $message = [
            'type' => 'job',
            'number' => ++$this->count,
            'id' => substr((string) ($payload['uuid'] ?? $job->getJobId()), 0, 100),
            'name' => substr((string) ($payload['displayName'] ?? $payload['job'] ?? ''), 0, 300),
            'queue' => (string) $job->getQueue(),
            'attempt' => $attempt,
            'timeout' => (int) ($payload['timeout'] ?? $input->getOption('timeout')),
            'backoff' => $isLastTry ? 0 : (int) ($delays[$attempt - 1] ?? end($delays)),
            'interruptible' => $this->knowsInterruptible
                && is_subclass_of($payload['data']['commandName'] ?? '', self::INTERRUPTIBLE),
            'started' => hrtime(true) / 1e9,
            'length' => strlen($reserved),
        ];
        $line = Channel::encode($message);
        if (!$this->keep($line . $reserved) && strlen($reserved) < 200_000) {
            $line = Channel::encode($message + ['text' => $reserved]);
        }
        $this->channel->write($line);
        if (isset($payload['drover:crashes'])) {
            $this->failIfItKeepsCrashing($job, $payload);
        }
    }

    /** False if the record cannot be written, as on a full disk. */
    private function keep(string $entry): bool
    {
        return $this->record !== false && fseek($this->record, $this->recordOffset) === 0
            && @fwrite($this->record, $entry) === strlen($entry);
    }

    /** @param array<string, mixed> $payload */
    private function failIfItKeepsCrashing(Job $job, array $payload): void
    {
        $crashes = (int) $payload['drover:crashes'];
        // An attempt that ended in any other way since the last crash breaks the row.
        $inARow = $payload['drover:attempt'] === $job->attempts() - 1;
        if ($this->maxCrashes === 0 || $crashes < $this->maxCrashes || !$inARow) {
            return;
        }
        // The failed-jobs store gets the payload with a clean count, so that `queue:retry` starts afresh.
        Inside::set($job, 'job', str_replace("\"drover:crashes\":$crashes", '"drover:crashes":0', $job->getRawBody()));
        $job->fail(new WorkerCrashed(
            "{$job->resolveName()} took its worker down $crashes times in a row. "
            . "The last time: {$payload['drover:cause']}",
        ));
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
        $this->job = null;
        $this->channel->send(['type' => 'done', 'text' => $outcome, 'memory' => $memory, 'at' => hrtime(true) / 1e9]);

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
