<?php

declare(strict_types=1);

namespace Drover\Setup;

use Illuminate\Foundation\Application;
use Throwable;

/** The SQLite files that hold an app's queues or its failed jobs. */
final class SqliteFiles
{
    /**
     * @param list<string> $used the pools' queue connections
     * @return list<array<string, mixed>>
     */
    public static function describe(Application $app, array $used): array
    {
        $files = [];
        foreach ($used as $name) {
            $queue = $app['config']['queue.connections'][$name] ?? [];
            if (($queue['driver'] ?? '') === 'database' && $file = self::inspect($app, $queue['connection'] ?? null)) {
                $files[$file['path']] ??= $file;
                $files[$file['path']]['connections'][] = $name;
            }
        }
        $failed = (array) $app['config']['queue.failed'];
        $usesTable = in_array($failed['driver'] ?? null, ['database', 'database-uuids'], true);
        if ($usesTable && $file = self::inspect($app, $failed['database'] ?? null)) {
            $files[$file['path']] ??= $file;
        }

        return array_values($files);
    }

    /** @return array{path: string, in_release: bool, wal: bool, connections: list<string>}|null */
    private static function inspect(Application $app, mixed $connection): ?array
    {
        try {
            $database = $app['db']->connection($connection);
            if ($database->getDriverName() !== 'sqlite') {
                return null;
            }
            $path = $database->getPdo()->query('pragma database_list')->fetchColumn(2);
            $journal = $database->getPdo()->query('pragma journal_mode')->fetchColumn();
        } catch (Throwable) {
            // The checks of the connection and of the failed jobs report this.
            return null;
        }
        if ($path === '') {
            return null;
        }

        return [
            'path' => $path,
            'in_release' => Health::isInRelease($path),
            'wal' => $journal === 'wal',
            'connections' => [],
        ];
    }
}
