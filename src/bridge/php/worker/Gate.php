<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Cache\Repository;
use Illuminate\Database\Events\TransactionBeginning;
use Illuminate\Queue\Console\WorkCommand;
use Illuminate\Queue\Events\WorkerStopping;
use Illuminate\Queue\Worker;
use Symfony\Component\Console\Input\InputInterface;
use Throwable;

/**
 * The one place, before each pop, where a worker reports, sleeps and takes orders. No order reaches a running job.
 *
 * It wraps the worker's maintenance check, which is the only call that every iteration of Laravel's loop makes.
 */
final class Gate
{
    private Container $app;
    private Worker $worker;
    private QueuePopper $popper;
    private WorkerMonitor $monitor;
    private JobReporter $jobs;
    private JobCleanup $cleanup;
    private WorkerEvents $events;
    private Switches $switches;
    private IdleMemory $idleMemory;
    private bool $admitted = false;
    private bool $leaving = false;
    private bool $isDown = false;
    private int $maxJobs = 0;
    private int $maxMemory = 0;
    private string $title = '';

    /** @param array<string, float> $settings */
    public function __construct(private Channel $channel, private array $settings, private bool $forked)
    {
        $this->jobs = new JobReporter($channel);
        $this->events = new WorkerEvents($settings);
        $this->switches = new Switches();
    }

    public function listen(Container $app): void
    {
        $this->app = $app;
        $this->jobs->listen($app['events']);
        $onStopping = ErrorGuard::listener(fn ($event) => $this->reportStopping($event));
        $app['events']->listen(WorkerStopping::class, $onStopping);
        $this->events->listen($app['events']);
        $this->switches->listen($app['events']);
        $app['events']->listen(TransactionBeginning::class, static fn ($event) => SqliteLocks::take($event));
        $app->afterResolving(WorkCommand::class, fn (WorkCommand $command) => $this->wrapMaintenanceCheck($command));
    }

    private function wrapMaintenanceCheck(WorkCommand $command): void
    {
        require_once __DIR__ . '/CacheWithoutRestartSignal.php';
        $cache = ProtectedAccess::get($command, 'cache');
        ProtectedAccess::set($command, 'cache', new CacheWithoutRestartSignal($cache->getStore()));

        $worker = ProtectedAccess::get($command, 'worker');
        $isDown = ProtectedAccess::get($worker, 'isDownForMaintenance');
        $check = function () use ($command, $worker, $cache, $isDown): mixed {
            if ($this->isInsideJob()) {
                return $isDown();
            }
            // Packages such as Horizon add commands that share this worker, so the check may be wrapped once for each.
            // Only the command that is running has an input.
            if (ProtectedAccess::get($command, 'input') !== null) {
                $this->beforePop($command, $worker, $cache);
            }
            if ($this->leaving) {
                return true;
            }
            // `force` is applied here, because Laravel's own `--force` would skip this check and the gate with it.
            $this->isDown = !$this->settings['force'] && $this->switches->isDown($isDown);

            return $this->isDown;
        };
        ProtectedAccess::set($worker, 'isDownForMaintenance', $check);
    }

    /** Returns when the worker may pop, or must leave. */
    private function beforePop(WorkCommand $command, Worker $worker, Repository $cache): void
    {
        if (isset($this->worker)) {
            $this->finishIteration();
        } else {
            ErrorGuard::run(fn () => JobLines::install($command, $this->app['events'], $this->jobs));
            $this->cleanup = new JobCleanup($this->app, $command, fn (string $text) => $this->jobs->warn($text));
            $monitor = new WorkerMonitor($this->channel, $cache, $worker, $this->forked);
            $this->reportReady($worker, $monitor, ProtectedAccess::get($command, 'input'));
        }
        $this->awaitAdmission();
        $this->cleanup->beforePop();
    }

    /** A job can call `queue:work` itself. The gate must leave that inner worker's loop alone. */
    private function isInsideJob(): bool
    {
        if (!$this->jobs->isRunning()) {
            return false;
        }
        foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS) as $frame) {
            if ($frame['function'] === 'process' && ($frame['class'] ?? '') === Worker::class) {
                return true;
            }
        }

        return false;
    }

    private function reportReady(Worker $worker, WorkerMonitor $monitor, InputInterface $input): void
    {
        $connection = $input->getArgument('connection') ?: $this->app['config']['queue.default'];
        try {
            $driver = Driver::forConnection($this->app, $connection);
        } catch (Throwable $error) {
            // The error is sent from here, because artisan would print it with line breaks in the middle of words.
            $this->channel->sendText('fatal', ErrorText::of($error));
            throw $error;
        }
        Warmup::run();
        $ready = ['type' => 'ready', 'memory' => $monitor->memory(), 'text' => $monitor->readRestartStamp()];
        $ready += $driver->prepare(fn (string $ticket) => $this->jobs->reportSettled($ticket));
        $this->worker = $worker;
        $this->monitor = $monitor;
        $this->popper = new QueuePopper($this->channel, $worker, $driver, $this->app, $this->jobs, $this->switches);
        $ready['pausable'] = $this->popper->supportsPausing();
        $ready['holds'] = $this->popper->permits->holdsClasses ? 'classes' : 'queues';
        $this->title = "php artisan queue:work $connection --queue=";
        $this->jobs->begin($input, $ready, $this->popper, $this->cleanup, $monitor);
        $crashes = new Crashes($worker, (int) $this->settings['max_crashes']);
        $this->jobs->listenForCrashedJobs($this->app['events'], $crashes);
        $this->idleMemory = new IdleMemory($this->channel, $this->app, (bool) $this->settings['reclaim_memory']);
        $this->channel->send($ready);
    }

    /** Reports how the last iteration of Laravel's loop ended, and then rests, sleeps or gives up the slot. */
    private function finishIteration(): void
    {
        // A process that a job has forked gets here if it does not exit. It would go on as a second worker that shares
        // this one's connections.
        if (!$this->channel->belongsToThisProcess()) {
            posix_kill((int) getmypid(), SIGKILL);
        }
        $memory = $this->monitor->memory();
        $ranJob = $this->jobs->finish($memory);
        if ($ranJob) {
            $this->idleMemory->jobEnded();
        }
        if ($this->maxMemory > 0 && $memory >= $this->maxMemory && $this->jobs->count > 0) {
            $this->releaseSlot('memory');
        } elseif (!$ranJob) {
            $this->afterEmptyPop();
        } elseif ($this->maxJobs > 0 && $this->jobs->count >= $this->maxJobs) {
            $this->releaseSlot('max_jobs');
        } else {
            $this->monitor->check();
            $this->rest();
        }
    }

    private function afterEmptyPop(): void
    {
        // The queue may hold more jobs behind one that was put back, so the worker is not idle yet.
        if ($this->popper->jobWasPutBack) {
            $this->popper->jobWasPutBack = false;
            $this->monitor->check();

            return;
        }
        $this->channel->sendText('idle', $this->isDown ? 'maintenance' : '');
        $this->monitor->check();
        $this->sleep();
    }

    /** Waits after an empty pop. Any order ends the wait, except `check`, which only asks about paused queues. */
    private function sleep(): void
    {
        $until = self::now() + max(0.01, $this->popper->idleSeconds($this->settings['sleep']));
        do {
            $order = $this->awaitOrder(max(0, $until - self::now()));
            $this->handleOrder($order);
        } while (($order['type'] ?? null) === 'check');
        $this->switches->forget();
    }

    /**
     * Waits while the worker has no job, and gives its memory back meanwhile.
     *
     * @return array<string, mixed>|null
     */
    private function awaitOrder(float $seconds): ?array
    {
        $until = self::now() + $seconds;
        $order = $this->channel->receive($this->idleMemory->limitWait($seconds));
        if ($order === null && $this->idleMemory->trimIfDue() && !$this->mustLeave()) {
            return $this->channel->receive(max(0, $until - self::now()));
        }

        return $order;
    }

    /** Waits for the pool's `rest` after a job. Only having to leave ends the wait early. */
    private function rest(): void
    {
        $secondsLeft = $this->settings['rest'];
        $until = self::now() + $secondsLeft;
        while ($secondsLeft > 0 && !$this->mustLeave()) {
            $order = $this->channel->receive($secondsLeft);
            $this->handleOrder($order);
            $secondsLeft = $until - self::now();
        }
    }

    private static function now(): float
    {
        return hrtime(true) / 1e9;
    }

    /** Handles every order that has arrived, and waits for more until the worker is admitted or must leave. */
    private function awaitAdmission(): void
    {
        while (!$this->mustLeave()) {
            $order = $this->admitted ? $this->channel->receive(0) : $this->awaitOrder(60);
            $this->handleOrder($order);
            if ($order === null && $this->admitted && !$this->mustLeave()) {
                return;
            }
        }
        $this->leave();
    }

    /** Makes Laravel's loop end without another pop. */
    private function leave(): void
    {
        $this->releaseSlot();
        $this->jobs->clearRecord();
        $this->popper->queues = '';
        $this->worker->paused = true;
        $this->worker->shouldQuit = true;
        $this->leaving = true;
    }

    private function mustLeave(): bool
    {
        return $this->leaving
            || !$this->channel->isOpen
            || $this->worker->shouldQuit
            || $this->cleanup->mustReplaceWorker;
    }

    /**
     * There is no case for `wake`. Its only purpose is to end the wait in Channel::receive().
     *
     * @param array<string, mixed>|null $order
     */
    private function handleOrder(?array $order): void
    {
        switch ($order['type'] ?? null) {
            case 'admit':
                $this->admitted = true;
                $this->maxJobs = $order['max_jobs'];
                $this->maxMemory = $order['memory'];
                $this->events->queues = $order['queues'];
                $this->popper->queues = $order['queues'];
                $this->switches->forget();
                $this->popper->missingClasses->directory = $order['directory'] ?? '';
                // It stays set, since the deploy that ends a rollback leaves this worker standing in.
                if ($order['rolled_back'] ?? false) {
                    $this->popper->missingClasses->isRolledBack = true;
                }
                $this->events->setLimits($order);
                @cli_set_process_title($this->title . $order['queues']);
                break;
            case 'holds':
                $this->popper->permits->setRules($order);
                break;
            case 'check':
                $this->popper->reportPaused($order['queues']);
                break;
            case 'recall':
                $this->releaseSlot();
                break;
            case 'leave':
                $this->leaving = true;
                $this->events->reason = $order['reason'] ?? '';
                break;
        }
    }

    /** Gives the worker's slot back to the master. `$limit` names the limit that it has reached, if that is why. */
    private function releaseSlot(string $limit = ''): void
    {
        if ($this->admitted) {
            $this->admitted = false;
            $this->channel->sendText('waiting', $limit);
        }
    }

    private function reportStopping(WorkerStopping $event): void
    {
        if (!isset($this->worker) || $this->leaving) {
            return;
        }
        $reason = (string) (ProtectedAccess::get($event, 'reason')->value ?? '');
        // Where the event has no reason, as in older versions of Laravel, a timeout shows as the exit status 1.
        if ($reason === 'timed_out' || ($reason === '' && $event->status === 1)) {
            $this->channel->sendText('timeout', $this->jobs->hasFailed() ? 'failed' : '');

            return;
        }
        if ($this->isInsideJob()) {
            return;
        }
        $this->jobs->finish($this->monitor->memory());
        $this->jobs->clearRecord();
        $this->channel->sendText('quit', $reason ?: 'a signal or a lost connection');
    }
}
