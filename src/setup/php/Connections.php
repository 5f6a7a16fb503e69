<?php

declare(strict_types=1);

namespace Drover\Setup;

use Illuminate\Foundation\Application;
use Illuminate\Queue\DatabaseQueue;
use Illuminate\Queue\NullQueue;
use Illuminate\Queue\RedisQueue;
use Illuminate\Queue\SyncQueue;
use ReflectionObject;
use Throwable;

/** A queue connection: its settings, and the queues in it that hold jobs. */
final class Connections
{
    public const QUEUE_LIMIT = 5000;

    /**
     * @param bool $used Whether a pool uses it. If not, it may be only the example in Laravel's skeleton, so a broker
     *     other than Redis or a database is not contacted.
     * @return array<string, mixed>
     */
    public static function describe(Application $app, string $name, bool $used): array
    {
        $config = $app['config']['queue.connections'][$name] ?? ($name === 'null' ? ['driver' => 'null'] : null);
        if (!is_array($config)) {
            return ['error' => 'config/queue.php does not define it'];
        }
        $driver = (string) ($config['driver'] ?? 'null');
        $facts = ['driver' => $driver, 'queue' => (string) ($config['queue'] ?? 'default')];
        if (in_array($driver, ['redis', 'database', 'beanstalkd'], true)) {
            $facts['retry_after'] = (int) ($config['retry_after'] ?? 60);
        }
        if ($driver === 'failover') {
            $members = self::members($app, $name);

            return $facts + ($members === [] ? ['keeps_jobs' => false] : ['members' => $members]);
        }
        if (!$used && !in_array($driver, ['redis', 'database', 'sync', 'null'], true)) {
            return $facts;
        }
        try {
            return $facts + self::inspect($app['queue']->connection($name), $config);
        } catch (Throwable $error) {
            return $facts + ['error' => Secrets::describe($error)];
        }
    }

    /** @return list<string> those of a failover connection's members that can hold jobs */
    public static function members(Application $app, string $name): array
    {
        $all = $app['config']['queue.connections'];
        $members = ($all[$name]['driver'] ?? '') === 'failover' ? $all[$name]['connections'] ?? [] : [];
        $inline = ['sync', 'deferred', 'background', 'null'];

        return array_values(array_filter(
            array_map('strval', $members),
            static fn (string $member): bool => !in_array($all[$member]['driver'] ?? '', $inline, true),
        ));
    }

    /**
     * @param array<string, mixed> $config
     * @return array<string, mixed>
     */
    private static function inspect(mixed $queue, array $config): array
    {
        if ($queue instanceof SyncQueue || $queue instanceof NullQueue) {
            return ['keeps_jobs' => false];
        }
        if ($queue instanceof DatabaseQueue) {
            return self::inspectDatabase($queue, $config['table']);
        }
        // The size is not needed. The call only throws if the broker is down.
        $queue->size();
        if (!$queue instanceof RedisQueue) {
            return ['unchecked' => ['this driver cannot list its queues']];
        }
        $server = RedisServer::forConnection($queue->getConnection());
        $facts = $server?->describe(substr($queue->getQueue('?'), 0, -1))
            ?? ['unchecked' => ['the queues, database and eviction policy of a cluster or Sentinel are not read']];

        // Before Laravel 9.23 there is no such setting.
        if ((new ReflectionObject($queue))->hasProperty('migrationBatchSize')) {
            $facts['migration_batch_size'] = (int) ($config['migration_batch_size'] ?? -1);
        }

        return $facts + ['packs' => RedisServer::serializesOrCompresses($queue->getConnection()->client())];
    }

    /** @return array<string, mixed> */
    private static function inspectDatabase(DatabaseQueue $queue, string $table): array
    {
        $rows = $queue->getDatabase()->table($table)->select('queue')->selectRaw('count(*) as jobs')
            ->groupBy('queue')->orderBy('queue')->limit(self::QUEUE_LIMIT + 1)->get()->all();

        return [
            'store' => "{$queue->getDatabase()->getName()}/$table",
            'queues' => array_map(
                static fn (object $row): array => ['name' => (string) $row->queue, 'jobs' => (int) $row->jobs],
                array_slice($rows, 0, self::QUEUE_LIMIT),
            ),
            'unchecked' => count($rows) > self::QUEUE_LIMIT ? ['only the first 5000 queues were listed'] : [],
        ];
    }
}
