<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Redis\Connectors\PhpRedisConnector;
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

    /**
     * Empty, unless the client has a single server. `tls` holds the SSL context options, and is null without TLS.
     *
     * @param array<mixed> $context What phpredis was given, which it does not tell.
     * @return array<string, mixed>
     */
    public function address(array $context = []): array
    {
        $client = $this->client;
        if (is_a($client, 'Redis') || is_a($client, 'Relay\Relay')) {
            $auth = array_values((array) ($client->getAuth() ?: []));
            $password = array_pop($auth);
            [$scheme, $host] = array_pad(explode('://', $client->getHost(), 2), -2, 'tcp');
            $port = $client->getPort();
            $database = $client->getDbNum();
            $username = $auth[0] ?? '';
            $tls = self::tlsOptionsIn($context);
            // Options turn TLS on without any scheme.
            $scheme = $tls !== null && $scheme === 'tcp' && !str_starts_with($host, '/') ? 'tls' : $scheme;
        } elseif ($this->isPredis() && $client->getConnection() instanceof NodeConnectionInterface) {
            $node = $client->getConnection()->getParameters();
            $scheme = $node->scheme;
            $port = $node->port;
            $host = $scheme === 'unix' ? $node->path : $node->host;
            $database = $node->database;
            $username = $node->username;
            $password = $node->password;
            $tls = $node->toArray()['ssl'] ?? null;
        } else {
            return [];
        }
        $hasTls = in_array($scheme, ['tls', 'ssl', 'rediss'], true);
        if (!$hasTls && !in_array($scheme, ['tcp', 'redis', 'unix'], true)) {
            return [];
        }

        return [
            'host' => trim((string) $host, '[]'),
            'port' => max(0, (int) $port),
            'username' => (string) $username,
            'password' => (string) $password,
            'database' => (int) $database,
            'tls' => $hasTls ? (array) $tls : null,
        ];
    }

    /**
     * @param array<mixed> $context
     * @return array<mixed>|null
     */
    private static function tlsOptionsIn(array $context): ?array
    {
        unset($context['auth']);
        if (isset($context['stream']) || $context === []) {
            return $context['stream'] ?? null;
        }
        // Laravel 13 takes the options under `ssl` or alone. Earlier versions pass those on, and phpredis ignores them.
        if (method_exists(PhpRedisConnector::class, 'normalizeContext')) {
            return $context['ssl'] ?? $context;
        }

        return null;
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
