<?php

declare(strict_types=1);

namespace Drover\Setup;

use Closure;
use Illuminate\Redis\Connections\Connection;
use Predis\Client;
use Predis\Command\Processor\KeyPrefixProcessor;
use Predis\Connection\NodeConnectionInterface;
use Throwable;

/** One Redis server, through the app's own client, but with neither its key prefix nor its serializer. */
final class RedisServer
{
    private const SCAN_SECONDS = 5;

    /** @var array<string, string> */
    private array $info = [];

    private function __construct(
        private Closure $call,
        private Closure $lastError,
        private string $address,
        private int $databaseNumber,
        private string $prefix,
    ) {
        // A client may connect only now, and that failure is not to pass for a forbidden INFO.
        $this->call('EXISTS', "{$prefix}queues:default");
        preg_match_all('/^(\w+):(\S*)/m', (string) $this->callIfAllowed('INFO'), $fields);
        $this->info = array_combine($fields[1], $fields[2]);
    }

    /** Null for a cluster or Sentinel. */
    public static function forConnection(Connection $connection): ?self
    {
        $client = $connection->client();
        if (self::isPhpRedis($client)) {
            return new self(
                static fn (array $arguments): mixed => $client->rawCommand(...$arguments),
                static fn (): string => (string) $client->getLastError(),
                "{$client->getHost()}:{$client->getPort()}",
                (int) $client->getDbNum(),
                (string) $client->getOption($client::OPT_PREFIX),
            );
        }

        return $client instanceof Client ? self::forPredis($client) : null;
    }

    public static function serializesOrCompresses(mixed $client): bool
    {
        $isSet = static fn (string $option): bool => defined($name = $client::class . "::$option")
            && $client->getOption(constant($name));

        return $isSet('OPT_SERIALIZER') || $isSet('OPT_COMPRESSION');
    }

    /** The same for all connections to one database, under whatever host name. */
    public function database(): string
    {
        return ($this->info['run_id'] ?? $this->address) . "/$this->databaseNumber";
    }

    /**
     * @param string $keyPrefix what the queues' keys start with, after the client's prefix
     * @return array<string, mixed>
     */
    public function describe(string $keyPrefix): array
    {
        [$queues, $complete] = $this->queues($this->prefix . $keyPrefix);

        return [
            'database' => $this->database(),
            'store' => "{$this->database()}/$this->prefix$keyPrefix",
            'eviction' => $this->info['maxmemory_policy'] ?? '',
            'maxmemory' => (int) ($this->info['maxmemory'] ?? 0),
            'used_memory' => (int) ($this->info['used_memory'] ?? 0),
            'refuses_writes' => $this->whyWritesFail(),
            'persists' => $this->persists(),
            'queues' => $queues,
            'unchecked' => array_keys(array_filter([
                'Redis does not tell its eviction policy' => !isset($this->info['maxmemory_policy']),
                'not all queues were listed: SCAN is forbidden, or there are too many keys' => !$complete,
            ])),
        ];
    }

    /** Redis's own words, or nothing. The command removes nothing, so the doctor still only reads. */
    private function whyWritesFail(): string
    {
        if (($this->info['role'] ?? '') === 'slave') {
            return 'it is a replica';
        }
        try {
            $reply = $this->call('ZREM', "{$this->prefix}queues:default:reserved", '');
            $error = $reply === false ? ($this->lastError)() : '';
        } catch (Throwable $thrown) {
            $error = $thrown->getMessage();
        }

        return preg_match('/READONLY|MISCONF|NOREPLICAS/', $error, $code) ? "it answers $code[0]" : '';
    }

    /** Null if the server does not tell. */
    private function persists(): ?bool
    {
        if (($this->info['aof_enabled'] ?? '') === '1') {
            return true;
        }
        $save = $this->callIfAllowed('CONFIG', 'GET', 'save');

        return is_array($save) && isset($save[1], $this->info['aof_enabled']) ? $save[1] !== '' : null;
    }

    private static function isPhpRedis(mixed $client): bool
    {
        return is_a($client, 'Redis') || is_a($client, 'Relay\Relay');
    }

    private static function forPredis(Client $client): ?self
    {
        if (!$client->getConnection() instanceof NodeConnectionInterface) {
            return null;
        }
        $processor = $client->getOptions()->prefix;
        $reply = null;

        return new self(
            static function (array $arguments) use ($client, &$reply): mixed {
                $reply = $client->executeRaw($arguments, $failed);

                return $failed ? false : $reply;
            },
            static function () use (&$reply): string {
                return (string) $reply;
            },
            (string) $client->getConnection(),
            (int) $client->getConnection()->getParameters()->database,
            $processor instanceof KeyPrefixProcessor ? $processor->getPrefix() : '',
        );
    }

    private function call(string ...$arguments): mixed
    {
        return ($this->call)($arguments);
    }

    /** Managed servers and ACLs forbid some commands. */
    private function callIfAllowed(string ...$arguments): mixed
    {
        try {
            return $this->call(...$arguments);
        } catch (Throwable) {
            return false;
        }
    }

    /** @return array{list<array<string, string|int>>, bool} the queues that hold jobs, and whether those are all */
    private function queues(string $keyPrefix): array
    {
        $deadline = microtime(true) + self::SCAN_SECONDS;
        $pattern = addcslashes($keyPrefix, '\\*?[]') . '*';
        $jobs = [];
        $cursor = '0';
        do {
            $page = $this->callIfAllowed('SCAN', $cursor, 'MATCH', $pattern, 'COUNT', '1000');
            [$cursor, $keys] = is_array($page) ? $page : [null, []];
            foreach ($keys as $key) {
                preg_match('/^(.*?)(:delayed|:reserved|:notify)?$/sD', substr($key, strlen($keyPrefix)), $parts);
                $kind = $parts[2] ?? '';
                if ($kind !== ':notify') {
                    // By key, since a scan may return one twice.
                    $jobs[$parts[1]][$kind] = (int) $this->callIfAllowed($kind ? 'ZCARD' : 'LLEN', $key);
                }
            }
        } while (!empty($cursor) && microtime(true) < $deadline && count($jobs) <= Connections::QUEUE_LIMIT);
        ksort($jobs, SORT_STRING);
        $queues = [];
        foreach (array_filter(array_map('array_sum', $jobs)) as $name => $count) {
            $queues[] = ['name' => (string) $name, 'jobs' => (int) $count, 'delayed' => $jobs[$name][':delayed'] ?? 0];
        }

        return [$queues, (string) $cursor === '0'];
    }
}
