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
final class QueuePopper
{
    /** A worker that only sets jobs aside comes back to the gate after this many rounds, to take its orders. */
    private const MOST_ROUNDS = 20;

    /** The assigned queues, separated by commas, in order of priority. Nothing is popped while it holds a pattern. */
    public string $queues = '';
    /** The queue of the last pop, by the name that the master knows. An SQS job's own getQueue() would give a URL. */
    public string $lastQueue = '';
    /** Set when a pop gave no job only because it put one back or set some aside. The gate resets it. */
    public bool $jobWasPutBack = false;
    public MissingClasses $missingClasses;
    public Permits $permits;

    private ?Closure $findPaused = null;
    private ?Closure $raisePauseEvents;
    private mixed $appCallback;
    private string $error = '';
    private int|float $reportedAt = 0;

    public function __construct(
        private Channel $channel,
        Worker $worker,
        public Driver $driver,
        private Container $app,
        private JobReporter $jobs,
        private Switches $switches,
    ) {
        $this->missingClasses = new MissingClasses();
        $name = (string) ProtectedAccess::get($worker, 'name');
        $this->appCallback = ProtectedAccess::getStatic($worker, 'popCallbacks')[$name] ?? null;
        $this->raisePauseEvents = ProtectedAccess::method($worker, 'raisePausedQueueEvents');
        // An app's own pop callback may pop any queue, and the master would not know of the jobs set aside there.
        $this->permits = new Permits($channel, $driver, $this->appCallback === null && $driver->holdsClasses());
        // An app's own pop callback ignores pauses.
        if ($this->appCallback === null) {
            $this->findPaused = self::pausedQueueFinder($worker, $driver->connection);
        }
        $worker::popUsing($name, fn (callable $pop, string $queues): mixed => match (true) {
            // A pop during a job comes from a worker that the job runs itself, on queues of its own choice.
            $jobs->isRunning() => $this->popInOrder($pop, $queues),
            $this->isAssigned() => $this->popAssigned($pop),
            default => null,
        });
    }

    /**
     * Returns a closure that picks the paused queues from a list, or null if this Laravel cannot pause a queue. Laravel
     * asks about each queue before version 13, and about all at once since.
     */
    private static function pausedQueueFinder(Worker $worker, string $connection): ?Closure
    {
        $getPausedQueues = ProtectedAccess::method($worker, 'getPausedQueues');
        if ($getPausedQueues !== null) {
            return static fn (array $queues): array => $getPausedQueues($connection, $queues);
        }
        $queuePaused = ProtectedAccess::method($worker, 'queuePaused');
        if ($queuePaused === null) {
            return null;
        }
        $isPaused = static fn (string $queue): bool => (bool) $queuePaused($connection, $queue);

        return static fn (array $queues): array => array_filter($queues, $isPaused);
    }

    public function supportsPausing(): bool
    {
        return $this->findPaused !== null;
    }

    /** Tells the master which of a comma list of queues `queue:pause` has stopped. */
    public function reportPaused(string $queues): void
    {
        try {
            $paused = $this->pausedAmong(explode(',', $queues));
            $this->channel->send(['type' => 'paused', 'queues' => implode(',', $paused)]);
        } catch (Throwable) {
            // The cache is down, which the next pop reports.
        }
    }

    /** How long to sleep after an empty pop. A failing broker is tried every second, as Laravel does. */
    public function idleSeconds(float $configured): float
    {
        return $this->error === '' ? $configured : 1;
    }

    /**
     * @param list<string> $queues
     * @return array<string>
     */
    private function pausedAmong(array $queues): array
    {
        return $this->findPaused === null ? [] : $this->switches->pausedAmong($queues, $this->findPaused);
    }

    private function isAssigned(): bool
    {
        return $this->queues !== '' && !str_contains($this->queues, '*');
    }

    private function popAssigned(callable $laravelPop): mixed
    {
        $pop = fn (string $queue, int $index = 0): mixed => $this->popOne($laravelPop, $queue, $index);
        $this->reportedAt = hrtime(true);
        try {
            $job = $this->popWithPermit($pop);
            $this->setError('');

            return $job;
        } catch (Throwable $error) {
            $isFirstError = $this->error === '';
            $this->setError(ErrorText::of($error));
            $canContinue = $this->driver->reconnect();
            if (!$canContinue) {
                throw $error;
            }
            // Only the first error is reported, so that an outage does not add a line a second to the app's log for
            // each worker.
            if ($isFirstError) {
                $this->app->make(ExceptionHandler::class)->report($error);
            }

            return null;
        }
    }

    private function popWithPermit(callable $pop): mixed
    {
        for ($round = 0; $round < self::MOST_ROUNDS; $round++) {
            $this->permits->ask($this->jobs->lastJobFailed);
            $this->jobs->lastJobFailed = false;
            $job = $this->popInOrder($pop, $this->queues);
            if ($job !== null || !$this->permits->mustAskAgain) {
                return $job;
            }
        }
        $this->jobWasPutBack = true;

        return null;
    }

    private function popOne(callable $laravelPop, string $queue, int $index): ?Job
    {
        // pop_timeout applies to each pop, but long polls of several queues add up. So the master is told whenever a
        // second has passed.
        if (hrtime(true) - $this->reportedAt > 1e9) {
            $this->reportProgress();
        }
        $this->lastQueue = $queue;
        $job = $this->permits->pop($laravelPop, $queue, $index);
        if ($job === null) {
            return null;
        }
        $wasPutBack = ErrorGuard::run(fn (): bool => $this->putBackForNextRelease($job, $queue));
        if (!$wasPutBack) {
            return $job;
        }
        $this->jobWasPutBack = true;
        $this->reportProgress();

        return null;
    }

    private function reportProgress(): void
    {
        $this->reportedAt = hrtime(true);
        $this->channel->sendText('popping', '');
    }

    private function putBackForNextRelease(Job $job, string $queue): bool
    {
        [$class, $body] = $this->missingClasses->preparePutBack($job) ?? ['', ''];
        if ($class === '') {
            return false;
        }
        // During a rollback the master holds a missing class. It cannot hold a job that only needs one.
        $isOwnClass = $class === $job->resolveName();
        $delay = $this->missingClasses->isRolledBack && !$isOwnClass ? MissingClasses::ROLLBACK_DELAY : 1;
        $wasPutBack = $this->driver->putBack($job, $queue, $body, $delay);
        if (!$wasPutBack) {
            return false;
        }
        if ($this->missingClasses->isRolledBack && $isOwnClass) {
            $this->channel->sendText('missing', $class);
        }
        $this->jobs->warn('is not in this release, so jobs that need it are left for the next one', $class);

        return true;
    }

    private function popInOrder(callable $pop, string $list): mixed
    {
        if ($this->appCallback !== null) {
            return ($this->appCallback)($pop, $list);
        }
        $queues = explode(',', $list);
        $paused = $this->pausedAmong($queues);
        $this->raisePauseEvents?->__invoke($this->driver->connection, $paused);
        foreach (array_diff($queues, $paused) as $index => $queue) {
            $job = $pop($queue, $index);
            if ($job !== null) {
                return $job;
            }
        }

        return null;
    }

    private function setError(string $error): void
    {
        if ($error !== $this->error) {
            $this->error = $error;
            $this->channel->sendText('pop_error', $error);
        }
    }
}
