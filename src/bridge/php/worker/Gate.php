<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Database\Events\TransactionBeginning;
use Illuminate\Queue\Console\WorkCommand;
use Illuminate\Queue\Events\WorkerStopping;
use Illuminate\Queue\Worker;
use Symfony\Component\Console\Input\InputInterface;
use Throwable;

/**
 * The one place, before each pop, where a worker reports, sleeps and takes orders. No order reaches a running job.
 *
 * It hangs on the worker's maintenance check, the only call that every turn of Laravel's loop makes.
 */
final class Gate
{
    private Container $app;
    private Worker $worker;
    private Popper $popper;
    private Vitals $vitals;
    private JobReporter $jobs;
    private Cleanup $cleanup;
    private WorkerEvents $events;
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
    }

    public function listen(Container $app): void
    {
        $this->app = $app;
        $this->jobs->listen($app['events']);
        $app['events']->listen(WorkerStopping::class, Guard::listener(fn ($event) => $this->stopping($event)));
        $this->events->listen($app['events']);
        $app['events']->listen(TransactionBeginning::class, static fn ($event) => SqliteLocks::take($event));
        $app->afterResolving(WorkCommand::class, fn (WorkCommand $command) => $this->wrap($command));
    }

    private function wrap(WorkCommand $command): void
    {
        require_once __DIR__ . '/StampHidingCache.php';
        $cache = Inside::get($command, 'cache');
        Inside::set($command, 'cache', new StampHidingCache($cache->getStore()));

        // Packages such as Horizon add commands around the same worker. The one that has its input is running.
        $worker = Inside::get($command, 'worker');
        $isDown = Inside::get($worker, 'isDownForMaintenance');
        Inside::set($worker, 'isDownForMaintenance', function () use ($command, $worker, $cache, $isDown): mixed {
            $input = Inside::get($command, 'input');
            if ($this->isInsideJob()) {
                return $isDown();
            }
            if ($input !== null) {
                if (isset($this->worker)) {
                    $this->endTurn();
                } else {
                    $this->cleanup = new Cleanup($this->app, $command, fn (string $text) => $this->jobs->warn($text));
                    $this->reportReady($worker, new Vitals($this->channel, $cache, $worker, $this->forked), $input);
                }
                $this->awaitAdmission();
                $this->cleanup->beforePop();
            }

            // Laravel's own `--force` would skip this check, and the gate with it.
            return $this->leaving || $this->isDown = !$this->settings['force'] && $isDown();
        });
    }

    /** A job can call `queue:work` itself, and that loop is none of ours. */
    private function isInsideJob(): bool
    {
        foreach ($this->jobs->isRunning() ? debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS) : [] as $frame) {
            if ($frame['function'] === 'process' && ($frame['class'] ?? '') === Worker::class) {
                return true;
            }
        }

        return false;
    }

    private function reportReady(Worker $worker, Vitals $vitals, InputInterface $input): void
    {
        $connection = $input->getArgument('connection') ?: $this->app['config']['queue.default'];
        try {
            $driver = Driver::of($this->app, $connection);
        } catch (Throwable $error) {
            $this->channel->tell('fatal', Channel::describe($error)); // artisan would break its lines mid-word
            throw $error;
        }
        $ready = ['type' => 'ready', 'memory' => $vitals->memory(), 'text' => $vitals->stamp()]
            + $driver->prepare(fn (string $ticket) => $this->jobs->settle($ticket));
        $this->worker = $worker;
        $this->vitals = $vitals;
        $this->popper = new Popper($this->channel, $worker, $driver, $this->app, $this->jobs);
        $ready['pausable'] = $this->popper->knowsPauses();
        $this->title = "php artisan queue:work $connection --queue=";
        $this->jobs->begin($input, $ready, $this->popper, $this->cleanup);
        $this->jobs->judgeCrashes($this->app['events'], new Crashes($worker, (int) $this->settings['max_crashes']));
        $this->channel->send($ready);
    }

    /** Reports what the last turn came to, and takes the rest or the sleep that follows it. */
    private function endTurn(): void
    {
        // A job's fork that has not exited would go on as a second worker, on this one's connections.
        if (!$this->channel->isOwn()) {
            posix_kill((int) getmypid(), SIGKILL);
        }
        $memory = $this->vitals->memory();
        $ranJob = $this->jobs->finish($memory);
        if ($this->maxMemory > 0 && $memory >= $this->maxMemory && $this->jobs->count > 0) {
            $this->stand('memory');
        } elseif (!$ranJob && $this->popper->takeUnfinished()) {
            $this->vitals->check();
        } elseif (!$ranJob) {
            $this->channel->tell('idle', $this->isDown ? 'maintenance' : '');
            $this->vitals->check();
            $until = hrtime(true) / 1e9 + max(0.01, $this->popper->sleep($this->settings['sleep']));
            do {
                $this->obey($order = $this->channel->receive(max(0, $until - hrtime(true) / 1e9)));
            } while (($order['type'] ?? null) === 'check');
        } elseif ($this->maxJobs > 0 && $this->jobs->count >= $this->maxJobs) {
            $this->stand('max_jobs');
        } else {
            $this->vitals->check();
            $until = hrtime(true) / 1e9 + $this->settings['rest'];
            while (($left = $until - hrtime(true) / 1e9) > 0 && !$this->mustLeave()) {
                $this->obey($this->channel->receive($left));
            }
        }
    }

    private function awaitAdmission(): void
    {
        while (true) {
            $order = $this->mustLeave() ? null : $this->channel->receive($this->admitted ? 0 : 60);
            $this->obey($order);
            if ($this->mustLeave()) {
                $this->stand('');
                $this->jobs->end();
                $this->popper->queues = '';
                $this->leaving = $this->worker->shouldQuit = $this->worker->paused = true;

                return;
            }
            if ($order === null && $this->admitted) {
                return;
            }
        }
    }

    private function mustLeave(): bool
    {
        return $this->leaving || !$this->channel->open || $this->worker->shouldQuit || $this->cleanup->isSpoilt;
    }

    /** @param array<string, mixed>|null $order A `wake` has done its work by arriving. */
    private function obey(?array $order): void
    {
        switch ($order['type'] ?? null) {
            case 'admit':
                $this->admitted = true;
                $this->maxJobs = $order['max_jobs'];
                $this->maxMemory = $order['memory'];
                $this->popper->queues = $this->events->queues = $order['queues'];
                $this->popper->missing->directory = $order['directory'] ?? '';
                $this->events->setLimits($order);
                @cli_set_process_title($this->title . $order['queues']);
                break;
            case 'check':
                $this->popper->reportPaused($order['queues']);
                break;
            case 'recall':
                $this->stand('');
                break;
            case 'leave':
                $this->leaving = true;
                $this->events->reason = $order['reason'] ?? '';
                break;
        }
    }

    /** Gives up its slot. `$limit` names the limit that it has reached, if that is why. */
    private function stand(string $limit): void
    {
        if ($this->admitted) {
            $this->admitted = false;
            $this->channel->tell('waiting', $limit);
        }
    }

    private function stopping(WorkerStopping $event): void
    {
        if (!isset($this->worker) || $this->leaving) {
            return;
        }
        $reason = (string) (Inside::get($event, 'reason')->value ?? '');
        if ($reason === 'timed_out' || ($reason === '' && $event->status === 1)) {
            $this->channel->tell('timeout', $this->jobs->hasFailed() ? 'failed' : '');

            return;
        }
        if ($this->isInsideJob()) {
            return;
        }
        $this->jobs->finish($this->vitals->memory());
        $this->jobs->end();
        $this->channel->tell('quit', $reason ?: 'a signal or a lost connection');
    }
}
