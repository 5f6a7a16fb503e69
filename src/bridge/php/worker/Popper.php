<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Worker;
use Throwable;

/** Pops the queues that the master has assigned, so that a worker changes queue without a new boot. */
final class Popper
{
    /** A comma list, in order of priority. A pattern in it stands for no queue. */
    public string $queues = '';
    /** The queue of the last pop, by the name that the master knows: an SQS job would give a URL. */
    public string $popped = '';

    public MissingClasses $missing;
    private ?Closure $pausedOf = null;
    private ?Closure $raisePauseEvents;
    private mixed $appsOwn;
    private string $error = '';
    private int|float $reportedAt = 0;
    private bool $isUnfinished = false;

    public function __construct(
        private Channel $channel,
        Worker $worker,
        public Driver $driver,
        private Container $app,
        private JobReporter $jobs,
    ) {
        $this->missing = new MissingClasses();
        $name = (string) Inside::get($worker, 'name');
        $this->appsOwn = Inside::getStatic($worker, 'popCallbacks')[$name] ?? null;
        $this->raisePauseEvents = Inside::method($worker, 'raisePausedQueueEvents');
        // Laravel asks for each queue before 13, and for all at once since. An app's own pop ignores pauses.
        if ($this->appsOwn === null && $ofAll = Inside::method($worker, 'getPausedQueues')) {
            $this->pausedOf = static fn (array $queues): array => $ofAll($driver->connection, $queues);
        } elseif ($this->appsOwn === null && $ofOne = Inside::method($worker, 'queuePaused')) {
            $isPaused = static fn (string $queue): bool => (bool) $ofOne($driver->connection, $queue);
            $this->pausedOf = static fn (array $queues): array => array_filter($queues, $isPaused);
        }
        $worker::popUsing($name, fn (callable $pop, string $queues): mixed => match (true) {
            $jobs->isRunning() => $this->choose($pop, $queues), // for a worker that the job runs itself
            $this->isAssigned() => $this->next($pop),
            default => null,
        });
    }

    public function knowsPauses(): bool
    {
        return $this->pausedOf !== null;
    }

    /** Tells the master which of a comma list of queues `queue:pause` has stopped. */
    public function reportPaused(string $queues): void
    {
        try {
            $paused = $this->pausedOf === null ? [] : ($this->pausedOf)(explode(',', $queues));
            $this->channel->send(['type' => 'paused', 'queues' => implode(',', $paused)]);
        } catch (Throwable) {
            // The cache is down, which the next pop reports.
        }
    }

    /** How long to sleep after an empty pop. A failing broker is tried every second, as Laravel does. */
    public function sleep(float $configured): float
    {
        return $this->error === '' ? $configured : 1;
    }

    /** Whether the last turn put a job back, so that its queue may hold more though it gave none. */
    public function takeUnfinished(): bool
    {
        [$was, $this->isUnfinished] = [$this->isUnfinished, false];

        return $was;
    }

    private function isAssigned(): bool
    {
        return $this->queues !== '' && !str_contains($this->queues, '*');
    }

    private function next(callable $stock): mixed
    {
        $pop = fn (string $queue, int $index = 0): mixed => $this->popOne($stock, $queue, $index);
        $this->reportedAt = hrtime(true);
        try {
            $job = $this->choose($pop, $this->queues);
            $this->setError('');

            return $job;
        } catch (Throwable $error) {
            $isNews = $this->error === '';
            $this->setError(Channel::describe($error));
            if (!$this->driver->reconnect()) {
                throw $error;
            }
            // Once, so that an outage does not fill the app's log at a line a second for each worker.
            if ($isNews) {
                $this->app->make(ExceptionHandler::class)->report($error);
            }

            return null;
        }
    }

    private function popOne(callable $stock, string $queue, int $index): ?Job
    {
        // Long polls over several queues add up, and pop_timeout is for each.
        if (hrtime(true) - $this->reportedAt > 1e9) {
            $this->reportProgress();
        }
        $job = $this->driver->pop($stock, $this->popped = $queue, $index);
        if ($job === null || !Guard::run(fn (): bool => $this->leaveForNextRelease($job, $queue))) {
            return $job;
        }
        $this->isUnfinished = true;
        $this->reportProgress();

        return null;
    }

    private function reportProgress(): void
    {
        $this->reportedAt = hrtime(true);
        $this->channel->tell('popping', '');
    }

    private function leaveForNextRelease(Job $job, string $queue): bool
    {
        [$class, $body] = $this->missing->reasonToLeave($job) ?? ['', ''];
        if ($class === '' || !$this->driver->putBack($job, $queue, $body)) {
            return false;
        }
        $this->jobs->warn('is not in this release, so jobs that need it are left for the next one', $class);

        return true;
    }

    private function choose(callable $pop, string $list): mixed
    {
        if ($this->appsOwn !== null) {
            return ($this->appsOwn)($pop, $list);
        }
        $queues = explode(',', $list);
        $paused = $this->pausedOf === null ? [] : ($this->pausedOf)($queues);
        $this->raisePauseEvents?->__invoke($this->driver->connection, $paused);
        foreach (array_diff($queues, $paused) as $index => $queue) {
            if (($job = $pop($queue, $index)) !== null) {
                return $job;
            }
        }

        return null;
    }

    private function setError(string $error): void
    {
        if ($error !== $this->error) {
            $this->channel->tell('pop_error', $this->error = $error);
        }
    }
}
