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
        // A client may connect only at its first command. This one throws if that fails, whereas a failure of INFO
        // would be taken to mean that INFO is forbidden.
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
        $isSet = static function (string $option) use ($client): bool {
            $constant = $client::class . "::$option";

            return defined($constant) && $client->getOption(constant($constant));
        };

        return $isSet('OPT_SERIALIZER') || $isSet('OPT_COMPRESSION');
    }

    /** Identifies the database. All connections to it give the same value, whatever host name they use. */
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

    /**
     * Says why Redis refuses writes, or gives an empty string. The ZREM that tests this removes nothing, so the doctor
     * still changes no data.
     */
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
                    // The count is stored by key and not added up, since a scan may return a key twice.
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
