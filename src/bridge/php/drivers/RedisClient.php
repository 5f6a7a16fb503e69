<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Predis\Command\Processor\KeyPrefixProcessor;
use Predis\Connection\NodeConnectionInterface;

/**
 * Hides what differs between phpredis and Predis. Settings are read from the connected client, because each version of
 * Laravel reads the config in its own way.
 */
final class RedisClient
{
    public function __construct(private mixed $client)
    {
    }

    /** @return array<string, string|int> Empty, unless the client has a single server that the master can speak to. */
    public function address(): array
    {
        $client = $this->client;
        if (is_a($client, 'Redis') || is_a($client, 'Relay\Relay')) {
            $auth = array_values((array) ($client->getAuth() ?: []));
            $password = array_pop($auth);
            [$scheme, $host] = array_pad(explode('://', $client->getHost(), 2), -2, 'tcp');
            $port = $client->getPort();
            $database = $client->getDbNum();
            $username = $auth[0] ?? '';
        } elseif ($this->isPredis() && $client->getConnection() instanceof NodeConnectionInterface) {
            $node = $client->getConnection()->getParameters();
            $scheme = $node->scheme;
            $port = $node->port;
            $host = $scheme === 'unix' ? $node->path : $node->host;
            $database = $node->database;
            $username = $node->username;
            $password = $node->password;
        } else {
            return [];
        }
        if (!in_array($scheme, ['tcp', 'redis', 'unix'], true)) {
            return [];
        }

        return [
            'host' => trim((string) $host, '[]'),
            'port' => max(0, (int) $port),
            'username' => (string) $username,
            'password' => (string) $password,
            'database' => (int) $database,
        ];
    }

    public function prefix(): string
    {
        if (!$this->isPredis()) {
            return (string) $this->client->_prefix('');
        }
        $processor = $this->client->getOptions()->prefix;

        return $processor instanceof KeyPrefixProcessor ? $processor->getPrefix() : '';
    }

    /** Returns and clears the last error. phpredis gives most errors as a false result, and keeps their text aside. */
    public function takeError(): string
    {
        $error = $this->isPredis() ? '' : (string) $this->client->getLastError();
        if ($error !== '') {
            $this->client->clearLastError();
        }

        return $error;
    }

    /** @return list<Closure(string...): mixed> for each primary, a way to send it a command without the prefix */
    public function commandSenders(bool $isCluster): array
    {
        if ($this->isPredis()) {
            $sender = static fn (mixed $node): Closure
                => static fn (string ...$arguments) => $node->executeRaw($arguments);

            return array_map($sender, $isCluster ? iterator_to_array($this->client, false) : [$this->client]);
        }
        $sender = fn (mixed ...$node): Closure
            => fn (string ...$arguments) => $this->client->rawCommand(...$node, ...$arguments);

        return $isCluster ? array_map($sender, $this->client->_masters()) : [$sender()];
    }

    private function isPredis(): bool
    {
        return is_a($this->client, 'Predis\Client');
    }
}
