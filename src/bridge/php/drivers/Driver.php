<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue;
use RuntimeException;

/**
 * A queue connection, as the booted app has resolved it. This class needs only Laravel's contract, and so suits any
 * driver; its subclasses know more. A worker uses the methods down to reconnect(), the probe those down to
 * lightProbeSettings(), and a store request the rest.
 *
 * @phpstan-import-type Report from HeldPop
 * @phpstan-import-type Take from HeldPop
 * @phpstan-type Depth array{queue: string, waiting: int, oldest?: int, capped?: bool, later?: bool, delayed?: int,
 *     held?: list<Report>, some_held?: bool, setting_aside?: bool}
 */
class Driver
{
    /** Seconds between readings of depth, unless the pool sets `poll`. */
    public const POLL = 1.0;

    private const BUILT_IN = [
        Queue\RedisQueue::class => 'RedisDriver',
        Queue\DatabaseQueue::class => 'DatabaseDriver',
        Queue\SqsQueue::class => 'SqsDriver',
        Queue\BeanstalkdQueue::class => 'BeanstalkdDriver',
        Queue\FailoverQueue::class => 'FailoverDriver',
    ];

    /** @var list<string> Patterns of the classes that a reading of depth sets aside first, if the driver can. */
    public array $blockedClasses = [];

    final public function __construct(protected Container $app, public string $connection, protected mixed $queue)
    {
    }

    public static function forConnection(Container $app, string $connection): self
    {
        return self::tryForConnection($app, $connection) ?? throw new RuntimeException(
            "The connection [$connection] keeps no queue for a worker to serve: its jobs run where they are dispatched,"
            . " or not at all. Set QUEUE_CONNECTION in the app, or the pool's `connection`, to database or redis.",
        );
    }

    /** Null for `sync`, `deferred`, `background` and `null`. */
    protected static function tryForConnection(Container $app, string $connection): ?self
    {
        $queue = $app['queue']->connection($connection);
        if ($queue instanceof Queue\SyncQueue || $queue instanceof Queue\NullQueue) {
            return null;
        }
        // MongoDB's queue extends DatabaseQueue, but cannot run DatabaseDriver's SQL.
        $lacksSql = $queue instanceof Queue\DatabaseQueue
            && !in_array($queue->getDatabase()->getDriverName(), ['mysql', 'mariadb', 'pgsql', 'sqlite', 'sqlsrv']);
        foreach (self::BUILT_IN as $class => $driver) {
            if ($queue instanceof $class && !$lacksSql) {
                require_once __DIR__ . "/$driver.php";

                return new (__NAMESPACE__ . "\\$driver")($app, $connection, $queue);
            }
        }

        return new self($app, $connection, $queue);
    }

    /**
     * Readies the connection for a worker, and returns what the master needs to know of it.
     *
     * @param Closure(string): void $settled Is called with a ticket whose reservation the job has ended, if the broker
     *     would still accept that ticket.
     * @return array<string, mixed>
     */
    public function prepare(Closure $settled): array
    {
        return [
            'connection' => $this->connection,
            'driver' => (string) $this->setting('driver'),
            'queue' => $this->defaultQueue(),
            'place' => md5(serialize([$this->app['env'], $this->setting('driver'), $this->place()])),
            'poll' => static::POLL,
        ];
    }

    /**
     * The settings that say where the queues are. Apps often have two connections that differ only in `retry_after`.
     *
     * @return list<mixed>
     */
    private function place(): array
    {
        return match ($this->setting('driver')) {
            'database' => [
                $this->setting('connection') ?? $this->app['config']['database.default'],
                $this->setting('table'),
            ],
            'redis' => [$this->setting('connection') ?? 'default'],
            'sqs' => [$this->setting('prefix'), $this->setting('suffix') ?? ''],
            'beanstalkd' => [$this->setting('host'), $this->setting('port')],
            default => [$this->connection],
        };
    }

    /** @param callable|null $pop Laravel's own function for a pop. Without it, the queue is popped directly. */
    public function pop(?callable $pop, string $queue, int $index): ?Job
    {
        return $pop === null ? $this->queue->pop($queue) : $pop($queue, $index);
    }

    /** Whether it can set a job aside without spending an attempt. Else only whole queues can be held. */
    public function holdsClasses(): bool
    {
        return false;
    }

    /**
     * Takes the held job that is permitted, if there is one. Else it sets aside the first jobs for as long as the rules
     * have their class, and pops the next.
     *
     * @param array<string, mixed> $rules
     * @param Take|null $take
     */
    public function popPastHeldJobs(string $queue, array $rules, ?array $take): HeldPop
    {
        throw new RuntimeException("the {$this->setting('driver')} driver cannot hold a class");
    }

    /** @return array{string, int} a ticket that names this very reservation, and the seconds that it lasts */
    public function reservation(Job $job): array
    {
        return ['', 0];
    }

    /**
     * Undoes a pop without spending an attempt, so that the job is due again after `$delay` with this body.
     * Returns false if the driver cannot do that.
     */
    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        return false;
    }

    /** Makes the next use connect again, after an error. Returns false if only a new process can connect again. */
    public function reconnect(): bool
    {
        return false;
    }

    /**
     * `oldest` is in Unix seconds. `later` means that jobs are delayed or reserved. `delayed` is -1 if unknown.
     * Empty queues may be left out. With `some_held`, `held` is not all of the held groups. With `setting_aside`, more
     * jobs wait to be set aside.
     *
     * @param list<string> $queues
     * @return iterable<Depth>
     */
    public function depths(array $queues): iterable
    {
        foreach ($queues as $queue) {
            yield ['queue' => $queue, 'waiting' => (int) $this->queue->size($queue), 'delayed' => -1];
        }
    }

    /**
     * One step of the search for queues. It may give names that match no pattern.
     *
     * @param list<string> $patterns
     * @return array{list<string>, bool} names, and whether that ends a round
     */
    public function findQueues(array $patterns): array
    {
        throw new RuntimeException("the {$this->setting('driver')} driver cannot list its queues");
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
    }

    /**
     * False if the reservation had ended.
     *
     * @param string $crash The cause, if it counts towards max_crashes.
     */
    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        return false;
    }

    /**
     * What a light probe needs to take over from this one, or null if only the booted app can reach the broker.
     *
     * @return array<string, mixed>|null
     */
    public function lightProbeSettings(): ?array
    {
        return null;
    }

    /** Takes a running job out of its queue for good. False if the reservation had ended. */
    public function deleteReservation(string $queue, string $ticket): bool
    {
        throw new RuntimeException("the {$this->setting('driver')} driver cannot remove a running job");
    }

    /** @return list<Driver> Itself, or the members of a failover connection. */
    public function leaves(): array
    {
        return [$this];
    }

    public function backlog(): Backlog
    {
        throw new RuntimeException(
            "the connection `$this->connection` uses the {$this->setting('driver')} driver, whose waiting jobs cannot"
            . ' be listed or changed; only those on Redis and in a database can',
        );
    }

    /**
     * Puts a job back by pushing a copy and deleting the original, for a broker that counts attempts itself. The copy's
     * count starts again, so this is done only on a first attempt.
     */
    protected function pushCopy(Job $job, string $queue, string $body): bool
    {
        if ($job->attempts() !== 1) {
            return false;
        }
        $this->queue->pushRaw($body, $queue);
        // An error here is ignored, because the job must not run in this worker as well as from its copy.
        ErrorGuard::run(static fn () => $job->delete());
        // pushRaw() takes no delay, so the worker waits instead of popping the copy at once.
        usleep(250_000);

        return true;
    }

    /** Runs the action with short timeouts, where the driver has a way. */
    protected function withShortTimeouts(Closure $action): mixed
    {
        return $action();
    }

    /** Whether the app has `Queue::forward()` rename queues, which only its own driver then knows. */
    protected function forwardsQueues(): bool
    {
        return $this->app->bound('queue.routes') && ProtectedAccess::get($this->app['queue.routes'], 'forwards');
    }

    protected function defaultQueue(): string
    {
        return (string) ($this->setting('queue') ?? 'default');
    }

    protected function setting(string $key): mixed
    {
        return $this->app['config']['queue.connections'][$this->connection][$key] ?? null;
    }
}
