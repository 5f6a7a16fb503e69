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
    /** A comma list, in order of priority. */
    public string $queues = '';

    private ?Closure $isPaused;
    private mixed $appsOwn;
    private string $error = '';

    public function __construct(
        private Channel $channel,
        Worker $worker,
        private Broker $broker,
        private Container $app,
    ) {
        $name = (string) Inside::get($worker, 'name');
        $this->isPaused = Inside::method($worker, 'queuePaused');
        $this->appsOwn = Inside::getStatic($worker, 'popCallbacks')[$name] ?? null;
        $worker::popUsing($name, fn (callable $pop): mixed => $this->queues === '' ? null : $this->next($pop));
    }

    /** How long to sleep after an empty pop. A failing broker is tried every second, as Laravel does. */
    public function sleep(float $configured): float
    {
        return $this->error === '' ? $configured : 1;
    }

    private function next(callable $pop): mixed
    {
        try {
            $job = $this->appsOwn === null ? $this->firstOfQueues($pop) : ($this->appsOwn)($pop, $this->queues);
            if ($job === null) {
                $this->broker->throwIfReadOnly();
            }
            $this->setError('');

            return $job;
        } catch (Throwable $error) {
            $isNews = $this->setError($error->getMessage() ?: $error::class);
            if (!$this->broker->reconnect()) {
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
        foreach (explode(',', $this->queues) as $index => $queue) {
            if ($this->isPaused !== null && ($this->isPaused)($this->broker->connection, $queue)) {
                continue;
            }
            if (($job = $pop($queue, $index)) !== null) {
                return $job;
            }
        }

        return null;
    }

    private function setError(string $error): bool
    {
        if ($error === $this->error) {
            return false;
        }
        $this->channel->tell('pop_error', $this->error = $error);

        return true;
    }
}
