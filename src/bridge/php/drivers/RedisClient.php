<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Predis\Command\Processor\KeyPrefixProcessor;
use Predis\Connection\NodeConnectionInterface;

/** What differs between phpredis and Predis. The connected client is asked, since each Laravel reads config its way. */
final class RedisClient
{
    public function __construct(private mixed $client)
    {
    }

    /** @return array<string, string|int> nothing, unless it is one server that the master can speak to */
    public function address(): array
    {
        $client = $this->client;
        if (is_a($client, 'Redis') || is_a($client, 'Relay\Relay')) {
            $auth = array_values((array) ($client->getAuth() ?: []));
            $password = array_pop($auth);
            [$scheme, $host] = array_pad(explode('://', $client->getHost(), 2), -2, 'tcp');
            [$port, $database, $username] = [$client->getPort(), $client->getDbNum(), $auth[0] ?? ''];
        } elseif ($this->isPredis() && $client->getConnection() instanceof NodeConnectionInterface) {
            $node = $client->getConnection()->getParameters();
            [$scheme, $port] = [$node->scheme, $node->port];
            $host = $scheme === 'unix' ? $node->path : $node->host;
            [$database, $username, $password] = [$node->database, $node->username, $node->password];
        } else {
            return [];
        }

        return !in_array($scheme, ['tcp', 'redis', 'unix'], true) ? [] : [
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

    /** phpredis gives most errors as a false result, and keeps their text aside. */
    public function takeError(): string
    {
        $error = $this->isPredis() ? '' : (string) $this->client->getLastError();
        if ($error !== '') {
            $this->client->clearLastError();
        }

        return $error;
    }

    /** @return list<Closure(string...): mixed> for each primary, a way to send it a command without the prefix */
    public function nodes(bool $isCluster): array
    {
        if ($this->isPredis()) {
            $sender = static fn (mixed $node): Closure => static fn (string ...$words) => $node->executeRaw($words);

            return array_map($sender, $isCluster ? iterator_to_array($this->client, false) : [$this->client]);
        }
        $sender = fn (mixed ...$to): Closure => fn (string ...$words) => $this->client->rawCommand(...$to, ...$words);

        return $isCluster ? array_map($sender, $this->client->_masters()) : [$sender()];
    }

    private function isPredis(): bool
    {
        return is_a($this->client, 'Predis\Client');
    }
}
