<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Queue\NullQueue;
use Illuminate\Queue\RedisQueue;
use Illuminate\Queue\SyncQueue;
use Predis\Command\Processor\KeyPrefixProcessor;
use Predis\Connection\NodeConnectionInterface;
use RuntimeException;
use Throwable;

/** The queue connection that this worker pops from, as the booted app has resolved it. */
final class Broker
{
    private mixed $queue;

    public function __construct(private Container $app, public string $connection)
    {
        $this->queue = $app['queue']->connection($connection);
        if ($this->queue instanceof SyncQueue || $this->queue instanceof NullQueue) {
            throw new RuntimeException(
                "The connection [$connection] keeps no queue for a worker to serve. "
                . "Set QUEUE_CONNECTION in the app, or the pool's `connection`.",
            );
        }
    }

    /**
     * What the master needs to watch the queues itself. It asks the connected client, not the configuration, which
     * each Laravel version reads in its own way.
     *
     * @return array<string, mixed>
     */
    public function describe(): array
    {
        $config = $this->app['config']['queue.connections'][$this->connection] ?? [];
        $driver = (string) ($config['driver'] ?? 'null');
        $queue = (string) ($config['queue'] ?? 'default');
        $facts = ['connection' => $this->connection, 'driver' => $driver, 'queue' => $queue];
        if (!$this->queue instanceof RedisQueue) {
            return $facts + ['obstacle' => "the $driver driver"];
        }
        $address = self::addressOf($this->queue->getConnection()->client());
        // A blocked pop hears no order. Where the master does the waking it has no use; elsewhere it is kept short.
        $blocks = Inside::get($this->queue, 'blockFor') !== null;
        Inside::set($this->queue, 'blockFor', $blocks && is_string($address) ? 1 : null);
        if (is_string($address)) {
            return $facts + ['obstacle' => $address];
        }
        $address['prefix'] .= substr($this->queue->getQueue('?'), 0, -1);

        return $facts + $address + ['retry_after' => (int) Inside::get($this->queue, 'retryAfter')];
    }

    /** @return array<string, string|int>|string the address, or what keeps the master from using it */
    private static function addressOf(mixed $client): array|string
    {
        if (is_a($client, 'Redis') || is_a($client, 'Relay\Relay')) {
            $auth = array_values((array) ($client->getAuth() ?: []));
            $password = array_pop($auth);
            [$scheme, $host] = array_pad(explode('://', $client->getHost(), 2), -2, 'tcp');
            [$port, $database, $username] = [$client->getPort(), $client->getDbNum(), $auth[0] ?? ''];
            $prefix = $client->getOption($client::OPT_PREFIX);
        } elseif (is_a($client, 'Predis\Client') && $client->getConnection() instanceof NodeConnectionInterface) {
            $node = $client->getConnection()->getParameters();
            [$scheme, $port] = [$node->scheme, $node->port];
            $host = $scheme === 'unix' ? $node->path : $node->host;
            [$database, $username, $password] = [$node->database, $node->username, $node->password];
            $processor = $client->getOptions()->prefix;
            $prefix = $processor instanceof KeyPrefixProcessor ? $processor->getPrefix() : '';
        } else {
            return 'Redis Cluster or Sentinel';
        }
        if (!in_array($scheme, ['tcp', 'redis', 'unix'], true)) {
            return 'Redis over TLS';
        }

        return [
            'host' => trim((string) $host, '[]'),
            'port' => max(0, (int) $port),
            'username' => (string) $username,
            'password' => (string) $password,
            'database' => (int) $database,
            'prefix' => (string) $prefix,
        ];
    }

    /** Before Redis 7, phpredis gives a script's refused write as an empty result, which looks like an empty queue. */
    public function throwIfReadOnly(): void
    {
        $client = $this->queue instanceof RedisQueue ? $this->queue->getConnection()->client() : null;
        if ($client instanceof \Redis && str_contains($error = (string) $client->getLastError(), 'READONLY')) {
            throw new RuntimeException($error);
        }
    }

    /**
     * Drops the app's Redis connections, so that their next use resolves the name anew and finds a new primary.
     * False for any other driver.
     */
    public function reconnect(): bool
    {
        if (!$this->queue instanceof RedisQueue) {
            return false;
        }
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
}
