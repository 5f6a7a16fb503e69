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
 * The master speaks to a single server without TLS itself. For any other, the probe runs the master's scripts.
 *
 * @phpstan-import-type Depth from Driver
 */
final class RedisDriver extends Driver
{
    public const POLL = 0.1;

    /** @var array<string, string> */
    public static array $scripts = [];

    /** @var list<Closure(string...): mixed> those that this round of the search has yet to finish */
    private array $unsearched = [];
    private string $cursor = '0';
    /** A cluster behind one address, which only its errors reveal. */
    private bool $hasSlots = false;

    public function prepare(Closure $settled): array
    {
        // A blocked pop hears no order, and the master does the waking.
        Inside::set($this->queue, 'blockFor', null);
        // Another client, as for Sentinel, may move to a server that the master would not hear of.
        $isStock = in_array($this->app['config']['database.redis.client'] ?? 'phpredis', ['phpredis', 'predis'], true);
        $forwards = $this->app->bound('queue.routes') && Inside::get($this->app['queue.routes'], 'forwards');
        // A stream context turns TLS on without any scheme, and the master would send the password in clear.
        $context = (array) (Inside::get($this->queue->getConnection(), 'config')['context'] ?? []);
        $mayUseTls = array_diff_key($context, ['auth' => true]) !== [];
        $address = $isStock && !$forwards && !$mayUseTls ? $this->client()->address() : [];
        if ($address !== []) {
            $address['prefix'] = $this->client()->prefix() . substr($this->keyOf('?'), 0, -1);
        }

        return parent::prepare($settled) + $address;
    }

    public function pop(?callable $pop, string $queue, int $index): ?Job
    {
        $job = parent::pop($pop, $queue, $index);
        // Before Redis 7, phpredis gives a script's refused write as an empty result, which looks like an empty queue.
        if ($job === null && preg_match('/READONLY|CROSSSLOT/', $error = $this->client()->takeError())) {
            throw new RuntimeException($error);
        }

        return $job;
    }

    public function reservation(Job $job): array
    {
        $payload = $job instanceof RedisJob ? (string) $job->getReservedJob() : '';

        return [$payload, (int) Inside::get($this->queue, 'retryAfter')];
    }

    public function putBack(Job $job, string $queue, string $body): bool
    {
        $script = "if redis.call('zrem', KEYS[1], ARGV[1]) == 1 then redis.call('zadd', KEYS[2], ARGV[2], ARGV[3]) end"
            . ' return 1';
        $keys = [$this->keyOf($queue) . ':reserved', $this->keyOf($queue) . ':delayed'];

        return $job instanceof RedisJob
            && $this->run($script, $keys, [$job->getReservedJob(), time() + 1, $body]) === 1;
    }

    /** The next use resolves the name anew, and so finds a new primary. */
    public function reconnect(): bool
    {
        $this->unsearched = [];
        $redis = $this->app['redis'];
        foreach ($redis->connections() ?? [] as $name => $connection) {
            try {
                // Only dropping it would leave a persistent socket to be used again.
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
            yield from $this->read($batch);
        }
    }

    /**
     * @param list<string> $queues
     * @return iterable<Depth>
     */
    private function read(array $queues): iterable
    {
        $keys = [];
        foreach ($queues as $queue) {
            array_push($keys, $key = $this->keyOf($queue), "$key:delayed", "$key:reserved");
        }
        try {
            $figures = array_chunk($this->run(self::$scripts['depth'], $keys, [time()]), 4);
        } catch (Throwable $error) {
            $spansSlots = count($queues) > 1 && str_contains($error->getMessage(), 'CROSSSLOT');
            if (!$spansSlots && !str_contains($error->getMessage(), 'WRONGTYPE')) {
                throw $error;
            }
            $this->hasSlots = $this->hasSlots || $spansSlots;
            // A key that only looks like a queue must not hide the others.
            foreach (count($queues) > 1 ? $queues : [] as $queue) {
                yield from $this->read([$queue]);
            }

            return;
        }
        foreach ($figures as $i => [$waiting, $due, $oldest, $delayed]) {
            yield ['queue' => $queues[$i], 'waiting' => $waiting, 'oldest' => $oldest, 'later' => $due > 0]
                + ['delayed' => $delayed];
        }
    }

    public function find(array $patterns): array
    {
        if ($this->unsearched === []) {
            [$this->unsearched, $this->cursor] = [$this->client()->nodes($this->isCluster()), '0'];
        }
        $prefix = $this->client()->prefix();
        $lead = $prefix . substr($this->queue->getQueue('?'), 0, -1);
        $glob = addcslashes($lead, '\\*?[]') . '*';
        $reply = $this->unsearched[0]('SCAN', $this->cursor, 'MATCH', $glob, 'COUNT', '1000');
        if (!is_array($reply)) {
            throw new RuntimeException($reply ?: $this->client()->takeError());
        }
        if (($this->cursor = (string) $reply[0]) === '0') {
            array_shift($this->unsearched);
        }
        $names = [];
        foreach (preg_replace('/:(delayed|reserved|notify)$/', '', $reply[1]) as $key) {
            // From 13.5, Laravel puts a name in braces for a cluster, unless it has them already.
            $bare = trim($name = substr($key, strlen($lead)), '{}');
            $names[] = $prefix . $this->keyOf($bare) === $key && Str::is($patterns, $bare) ? $bare : $name;
        }

        return [$names, $this->unsearched === []];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        $this->run(self::$scripts['renew'], [$this->keyOf($queue) . ':reserved'], [time() + 1 + $lease, $ticket]);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        $keys = [$this->keyOf($queue) . ':reserved', $this->keyOf($queue) . ':delayed'];

        return $this->run(self::$scripts['hand_back'], $keys, [$ticket, time() + $backoff, $crash]) === 1;
    }

    protected function briefly(Closure $action): mixed
    {
        if (($this->app['config']['database.redis.client'] ?? 'phpredis') !== 'phpredis') {
            return $action();
        }
        // For the connect. A job that uses the connection later gets the usual timeout back.
        $usual = (string) ini_set('default_socket_timeout', '3');
        try {
            $client = $this->queue->getConnection()->client();
            $own = $client->getOption(\Redis::OPT_READ_TIMEOUT) ?: (float) $usual;
            $client->setOption(\Redis::OPT_READ_TIMEOUT, 3);

            return $action();
        } finally {
            ini_set('default_socket_timeout', $usual);
            try {
                isset($client, $own) && $client->setOption(\Redis::OPT_READ_TIMEOUT, $own);
            } catch (Throwable) {
                // The connection is lost, and will not be used again.
            }
        }
    }

    /**
     * @param list<string> $keys
     * @param list<string|int> $arguments
     */
    private function run(string $script, array $keys, array $arguments): mixed
    {
        $result = $this->queue->getConnection()->eval($script, count($keys), ...$keys, ...$arguments);

        return $result === false ? throw new RuntimeException($this->client()->takeError()) : $result;
    }

    private function keyOf(string $queue): string
    {
        return (Inside::method($this->queue, 'getQueueRedisKey') ?? [$this->queue, 'getQueue'])($queue);
    }

    private function isCluster(): bool
    {
        $connection = $this->queue->getConnection();

        return $connection instanceof PhpRedisClusterConnection || $connection instanceof PredisClusterConnection;
    }

    private function client(): RedisClient
    {
        return new RedisClient($this->queue->getConnection()->client());
    }
}
