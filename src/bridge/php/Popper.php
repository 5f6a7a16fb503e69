<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Queue\Worker;
use Throwable;

/** Pops the queues that the master has assigned, so that a worker changes queue without a new boot. */
final class Popper
{
    /** A comma list, in order of priority. A pattern in it stands for no queue. */
    public string $queues = '';
    /** The queue of the last pop, by the name that the master knows: an SQS job would give a URL. */
    public string $popped = '';

    private ?Closure $pausedOf = null;
    private ?Closure $raisePauseEvents;
    private mixed $appsOwn;
    private string $error = '';

    public function __construct(private Channel $channel, Worker $worker, public Driver $driver, private Container $app)
    {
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
        $worker::popUsing($name, fn (callable $pop): mixed => $this->isAssigned() ? $this->next($pop) : null);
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

    private function isAssigned(): bool
    {
        return $this->queues !== '' && !str_contains($this->queues, '*');
    }

    private function next(callable $stock): mixed
    {
        $pop = fn (string $queue, int $index = 0): mixed => $this->driver->pop($stock, $this->popped = $queue, $index);
        try {
            $job = $this->appsOwn === null ? $this->firstOfQueues($pop) : ($this->appsOwn)($pop, $this->queues);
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

    private function firstOfQueues(callable $pop): mixed
    {
        $queues = explode(',', $this->queues);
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
