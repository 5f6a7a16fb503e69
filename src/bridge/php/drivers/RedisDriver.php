<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Jobs\RedisJob;
use Illuminate\Redis\Connections\PhpRedisClusterConnection;
use Illuminate\Redis\Connections\PredisClusterConnection;
use Illuminate\Support\Str;
use RuntimeException;
use Throwable;

/**
 * The master speaks to a single server itself. For Sentinel and Cluster, the probe runs the master's scripts.
 *
 * @phpstan-import-type Depth from Driver
 */
final class RedisDriver extends Driver
{
    public const POLL = 0.1;

    /** @var array<string, string> */
    public static array $scripts = [];

    /** @var list<Closure(string...): mixed> The servers that this round of the search has yet to finish. */
    private array $nodesToScan = [];
    private string $cursor = '0';
    /** Set once a CROSSSLOT error has revealed a cluster behind what looks like a single server. */
    private bool $hasSlots = false;
    private ?RedisPop $pop = null;
    private ?Closure $getKey = null;

    public function prepare(Closure $settled): array
    {
        // block_for is switched off, because a blocked pop cannot receive orders. The master wakes idle workers.
        ProtectedAccess::set($this->queue, 'blockFor', null);

        return parent::prepare($settled) + $this->addressForMaster();
    }

    /** @return array<string, mixed> Empty if the master needs the probe to reach this server. */
    private function addressForMaster(): array
    {
        // Another client, as for Sentinel, may move to a server that the master would not hear of.
        $isStock = in_array($this->clientName(), ['phpredis', 'predis'], true);
        $address = $isStock && !$this->forwardsQueues() ? $this->client()->address($this->context()) : [];
        if ($address === []) {
            return [];
        }
        $prefix = $this->client()->prefix() . substr($this->keyOf('?'), 0, -1);
        $login = array_diff_key($address, ['host' => true, 'tls' => true]);
        if ($address['tls'] === null) {
            return ['host' => $address['host'], 'prefix' => $prefix] + $login;
        }
        require_once __DIR__ . '/RedisTls.php';
        $tls = RedisTls::describe($address['host'], $address['tls']);

        // The two keys have other names, since a master that knows no TLS would send the password in clear.
        return $tls === null ? [] : ['tls_host' => $address['host'], 'tls_prefix' => $prefix] + $login + $tls;
    }

    /** @return array<mixed> The stream context for phpredis, from the places where Laravel looks, in its order. */
    private function context(): array
    {
        $settings = $this->app['config']['database.redis'];
        $own = $settings[$this->setting('connection') ?? 'default']['options'] ?? [];
        $resolved = (array) ProtectedAccess::get($this->queue->getConnection(), 'config');

        return (array) ($own['context'] ?? $settings['options']['context'] ?? $resolved['context'] ?? []);
    }

    public function pop(?callable $pop, string $queue, int $index): ?Job
    {
        $laravelPop = fn (): ?Job => parent::pop($pop, $queue, $index);
        $job = $this->singleRequestPop()->pop($queue, $this->keyOf($queue), $laravelPop);
        // Before Redis 7, phpredis gives a script's refused write as an empty result, which looks like an empty queue.
        if ($job === null) {
            $error = $this->client()->takeError();
            if (preg_match('/READONLY|CROSSSLOT/', $error)) {
                throw new RuntimeException($error);
            }
        }

        return $job;
    }

    private function singleRequestPop(): RedisPop
    {
        return $this->pop ??= new RedisPop($this->queue);
    }

    public function holdsClasses(): bool
    {
        return RedisPop::suits($this->queue);
    }

    public function popPastHeldJobs(string $queue, array $rules, ?array $take): HeldPop
    {
        $holds = new RedisHolds($this->queue, $this->singleRequestPop(), Closure::fromCallable([$this, 'runScript']));

        return $holds->pop($queue, $this->keyOf($queue), $rules, $take);
    }

    public function reservation(Job $job): array
    {
        $payload = $job instanceof RedisJob ? (string) $job->getReservedJob() : '';

        return [$payload, (int) ProtectedAccess::get($this->queue, 'retryAfter')];
    }

    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        if (!$job instanceof RedisJob) {
            return false;
        }
        $script = "if redis.call('zrem', KEYS[1], ARGV[1]) == 1 then redis.call('zadd', KEYS[2], ARGV[2], ARGV[3]) end"
            . ' return 1';

        return $this->moveToDelayed($script, $queue, [$job->getReservedJob(), time() + $delay, $body]);
    }

    /** The next use resolves the name anew, and so finds a new primary. */
    public function reconnect(): bool
    {
        $this->nodesToScan = [];
        $redis = $this->app['redis'];
        foreach ($redis->connections() ?? [] as $name => $connection) {
            try {
                // purge() alone would leave a persistent socket open, and the next connection would use it again.
                if ($connection->client() instanceof \Redis && $connection->client()->getPersistentID()) {
                    $connection->disconnect();
                }
            } catch (Throwable) {
                // It is closed already.
            }
            $redis->purge($name);
        }

        return true;
    }

    public function depths(array $queues): iterable
    {
        // A script in a cluster may name the keys of one slot only.
        foreach (array_chunk($queues, $this->hasSlots || $this->isCluster() ? 1 : 64) as $batch) {
            yield from $this->readDepths($batch);
        }
    }

    /**
     * @param list<string> $queues
     * @return iterable<Depth>
     */
    private function readDepths(array $queues): iterable
    {
        $keys = [];
        foreach ($queues as $queue) {
            $key = $this->keyOf($queue);
            array_push($keys, $key, "$key:delayed", "$key:reserved", "$key:notify");
        }
        $blocked = $this->blockedClasses === [] ? '' : (string) json_encode($this->blockedClasses);
        $arguments = [time(), ...array_fill(0, count($queues), $blocked)];
        try {
            $rows = array_chunk($this->runScript(self::$scripts['depth'], $keys, $arguments), 7);
        } catch (Throwable $error) {
            $spansSlots = count($queues) > 1 && str_contains($error->getMessage(), 'CROSSSLOT');
            if (!$spansSlots && !str_contains($error->getMessage(), 'WRONGTYPE')) {
                throw $error;
            }
            $this->hasSlots = $this->hasSlots || $spansSlots;
            // Each queue is read alone, so that a key that only looks like a queue does not hide the others.
            if (count($queues) > 1) {
                foreach ($queues as $queue) {
                    yield from $this->readDepths([$queue]);
                }
            }

            return;
        }
        foreach ($rows as $i => [$waiting, $due, $oldest, $delayed, $isSettingAside, $listsAll, $groups]) {
            yield [
                'queue' => $queues[$i],
                'waiting' => $waiting,
                'oldest' => $oldest,
                'later' => $due > 0,
                'delayed' => $delayed,
                'held' => array_map([RedisHolds::class, 'report'], array_chunk($groups, 3)),
                'some_held' => $listsAll === 0,
                'setting_aside' => $isSettingAside === 1,
            ];
        }
    }

    public function findQueues(array $patterns): array
    {
        if ($this->nodesToScan === []) {
            $this->nodesToScan = $this->client()->commandSenders($this->isCluster());
            $this->cursor = '0';
        }
        $prefix = $this->client()->prefix();
        $keyPrefix = $prefix . substr($this->queue->getQueue('?'), 0, -1);
        $glob = addcslashes($keyPrefix, '\\*?[]') . '*';
        $reply = $this->nodesToScan[0]('SCAN', $this->cursor, 'MATCH', $glob, 'COUNT', '1000');
        if (!is_array($reply)) {
            throw new RuntimeException($reply ?: $this->client()->takeError());
        }
        $this->cursor = (string) $reply[0];
        if ($this->cursor === '0') {
            array_shift($this->nodesToScan);
        }
        $names = [];
        foreach (preg_replace('/:(delayed|reserved|notify)$/', '', $reply[1]) as $key) {
            // From 13.5, Laravel puts a name in braces for a cluster, unless it has them already.
            $name = substr($key, strlen($keyPrefix));
            $bare = trim($name, '{}');
            $hasAddedBraces = $prefix . $this->keyOf($bare) === $key;
            $names[] = $hasAddedBraces && Str::is($patterns, $bare) ? $bare : $name;
        }

        return [$names, $this->nodesToScan === []];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        $keys = [$this->keyOf($queue) . ':reserved'];
        $this->runScript(self::$scripts['renew'], $keys, [time() + 1 + $lease, $ticket]);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        return $this->moveToDelayed(self::$scripts['hand_back'], $queue, [$ticket, time() + $backoff, $crash]);
    }

    public function deleteReservation(string $queue, string $ticket): bool
    {
        $script = "return redis.call('zrem', KEYS[1], ARGV[1])";

        return $this->runScript($script, [$this->keyOf($queue) . ':reserved'], [$ticket]) === 1;
    }

    public function backlog(): Backlog
    {
        $address = array_intersect_key($this->client()->address(), array_flip(['host', 'port', 'database']));
        $server = $address ?: [$this->setting('connection') ?? 'default'];

        return new RedisBacklog($this, implode(' ', ['redis', ...array_values($server), $this->client()->prefix()]));
    }

    /**
     * Runs a script that moves a job from the queue's reserved set to its delayed set, and returns 1 for success.
     *
     * @param list<string|int> $arguments
     */
    private function moveToDelayed(string $script, string $queue, array $arguments): bool
    {
        $key = $this->keyOf($queue);
        $result = $this->runScript($script, ["$key:reserved", "$key:delayed"], $arguments);

        return $result === 1;
    }

    protected function withShortTimeouts(Closure $action): mixed
    {
        if ($this->clientName() !== 'phpredis') {
            return $action();
        }
        // The ini setting limits the time to connect. Both timeouts are restored afterwards, because a job may use this
        // connection later.
        $usual = (string) ini_set('default_socket_timeout', '3');
        try {
            $client = $this->queue->getConnection()->client();
            $readTimeout = $client->getOption(\Redis::OPT_READ_TIMEOUT) ?: (float) $usual;
            $client->setOption(\Redis::OPT_READ_TIMEOUT, 3);

            return $action();
        } finally {
            ini_set('default_socket_timeout', $usual);
            try {
                if (isset($client, $readTimeout)) {
                    $client->setOption(\Redis::OPT_READ_TIMEOUT, $readTimeout);
                }
            } catch (Throwable) {
                // The connection is lost, and will not be used again.
            }
        }
    }

    /**
     * @param list<string> $keys
     * @param list<string|int> $arguments
     */
    public function runScript(string $script, array $keys, array $arguments): mixed
    {
        $result = $this->queue->getConnection()->eval($script, count($keys), ...$keys, ...$arguments);
        if ($result === false) {
            throw new RuntimeException($this->client()->takeError());
        }

        return $result;
    }

    public function keyOf(string $queue): string
    {
        $this->getKey ??= ProtectedAccess::method($this->queue, 'getQueueRedisKey')
            ?? Closure::fromCallable([$this->queue, 'getQueue']);

        return ($this->getKey)($queue);
    }

    private function clientName(): mixed
    {
        return $this->app['config']['database.redis.client'] ?? 'phpredis';
    }

    public function isCluster(): bool
    {
        $connection = $this->queue->getConnection();

        return $connection instanceof PhpRedisClusterConnection || $connection instanceof PredisClusterConnection;
    }

    private function client(): RedisClient
    {
        return new RedisClient($this->queue->getConnection()->client());
    }
}
