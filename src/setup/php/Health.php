<?php

declare(strict_types=1);

namespace Drover\Setup;

use Illuminate\Cache\ApcStore;
use Illuminate\Cache\ArrayStore;
use Illuminate\Cache\FileStore;
use Illuminate\Cache\NullStore;
use Illuminate\Cache\RedisStore;
use Illuminate\Foundation\Application;
use Illuminate\Queue\Failed\DatabaseFailedJobProvider;
use Illuminate\Queue\Failed\DatabaseUuidFailedJobProvider;
use Illuminate\Queue\Failed\NullFailedJobProvider;
use Throwable;

/** Collects the facts about an app that `drover doctor` checks. It changes nothing. */
final class Health
{
    /**
     * @param list<string> $used the pools' connections; an empty name is the default
     * @return array<string, mixed>
     */
    public static function describe(Application $app, array $used): array
    {
        $default = (string) $app['config']['queue.default'];
        $names = array_map(static fn (string $name): string => $name === '' ? $default : $name, $used);
        $connections = [];
        foreach ($names as $name) {
            foreach ([$name, ...Connections::members($app, $name)] as $each) {
                $connections[$each] ??= Connections::describe($app, $each, true);
            }
        }
        $usedConnections = array_map('strval', array_keys($connections));
        // Jobs may also wait on a connection that no pool uses.
        foreach ([$default, ...array_keys($app['config']['queue.connections'] ?? [])] as $name) {
            $connections[$name] ??= Connections::describe($app, (string) $name, false);
        }

        return [
            'default_connection' => $default,
            'connections' => (object) $connections,
            'cache' => ['name' => (string) $app['config']['cache.default']] + self::cache($app),
            'failed' => self::failedJobs($app),
            'sqlite' => SqliteFiles::describe($app, $usedConnections),
            'missing_batches_table' => self::missingBatchesTable($app),
            'memory_limit' => self::memoryLimit(),
            'unwritable' => self::unwritable($app->storagePath()),
        ];
    }

    /**
     * Leaves out patterns, and names without a namespace, which may be what a job's displayName() gives.
     *
     * @param list<string> $names
     * @return list<string>
     */
    public static function missingClasses(array $names): array
    {
        $isMissing = static fn (string $name): bool => preg_match('/^\w+(\\\\\w+)+$/', $name) && !class_exists($name);

        return array_values(array_filter($names, $isMissing));
    }

    /** @return array<string, bool> */
    public static function describePhp(): array
    {
        $signals = ['pcntl_alarm', 'pcntl_async_signals', 'pcntl_fork', 'pcntl_signal'];

        return [
            'pcntl' => array_filter($signals, 'function_exists') === $signals,
            'opcache' => extension_loaded('Zend OPcache')
                && filter_var(ini_get('opcache.enable'), FILTER_VALIDATE_BOOL),
        ];
    }

    /** @return list<string> */
    public static function unwritable(string $storage): array
    {
        $inside = ['', '/app', '/framework', '/framework/cache', '/framework/cache/data', '/framework/views', '/logs'];
        // The logs are checked too, since one artisan command under sudo is enough to make root their owner.
        array_push($inside, '/logs/laravel.log', '/logs/laravel-' . date('Y-m-d') . '.log');
        $found = [];
        foreach ([...array_map(static fn (string $path) => $storage . $path, $inside), 'bootstrap/cache'] as $path) {
            if (file_exists($path) && !is_writable($path)) {
                $found[] = str_starts_with($path, getcwd() . '/') ? substr($path, strlen(getcwd() . '/')) : $path;
            }
        }

        return $found;
    }

    /** @return array<string, mixed> */
    private static function cache(Application $app): array
    {
        try {
            $app['cache']->store()->get('illuminate:queue:restart');
            $store = $app['cache']->store()->getStore();

            return match (true) {
                $store instanceof RedisStore => [
                    'database' => RedisServer::forConnection($store->connection())?->database() ?? '',
                ],
                $store instanceof FileStore => ['in_release' => self::isInRelease($store->getDirectory())],
                $store instanceof ArrayStore,
                $store instanceof NullStore,
                $store instanceof ApcStore => ['shared' => false],
                default => [],
            };
        } catch (Throwable $error) {
            return ['error' => Secrets::describe($error)];
        }
    }

    /** Gives PHP's limit in bytes, or a negative number for none. Call it after the boot, since an app may raise it. */
    private static function memoryLimit(): int
    {
        $limit = (string) ini_get('memory_limit');

        $unit = strtolower(substr($limit, -1));
        $shift = ['k' => 10, 'm' => 20, 'g' => 30][$unit] ?? 0;

        return (int) $limit << $shift;
    }

    /** Names the batches table if it is missing. Empty if it exists, is not used, or cannot be looked for. */
    private static function missingBatchesTable(Application $app): string
    {
        $config = (array) $app['config']['queue.batching'];
        $table = (string) ($config['table'] ?? 'job_batches');
        try {
            $usesTable = ($config['driver'] ?? 'database') === 'database';
            $isMissing = $usesTable && !self::hasTable($app, $config['database'] ?? null, $table);
        } catch (Throwable) {
            return '';
        }

        return $isMissing ? $table : '';
    }

    private static function hasTable(Application $app, mixed $connection, mixed $table): bool
    {
        return $app['db']->connection($connection)->getSchemaBuilder()->hasTable($table);
    }

    /**
     * Whether the path lies inside a release that a deploy will replace. PWD is the app's directory as it is
     * configured, which is a symlink where there are releases, and getcwd() is the release that it points to.
     */
    public static function isInRelease(string $path): bool
    {
        while (realpath($path) === false && $path !== dirname($path)) {
            $path = dirname($path);
        }

        return is_link((string) getenv('PWD')) && str_starts_with(realpath($path) . '/', getcwd() . '/');
    }

    /** @return array<string, mixed> */
    private static function failedJobs(Application $app): array
    {
        try {
            $store = $app['queue.failer'];
            $config = $app['config']['queue.failed'];
            $usesTable = $store instanceof DatabaseFailedJobProvider || $store instanceof DatabaseUuidFailedJobProvider;
            if ($usesTable && !self::hasTable($app, $config['database'] ?? null, $config['table'])) {
                return ['missing_table' => $config['table']];
            }

            return ['discards' => $store instanceof NullFailedJobProvider];
        } catch (Throwable $error) {
            return ['error' => Secrets::describe($error)];
        }
    }
}
