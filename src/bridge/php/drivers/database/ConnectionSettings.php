<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Database\Connection;

/**
 * Describes one of the app's database connections, so that LightConnection can open the same one.
 *
 * @phpstan-type Settings array{driver: string, table: string, dsns: list<string>, username: ?string, password: ?string,
 *     options: array<int, mixed>, variables: array<string, string>, extensions: list<string>, statements: list<string>,
 *     identity_sql: string, identity: string}
 */
final class ConnectionSettings
{
    /** In the order in which they must be loaded. MySQL's client needs OpenSSL for TLS and for its passwords. */
    private const EXTENSIONS = [
        'sqlite' => ['pdo', 'pdo_sqlite'],
        'mysql' => ['openssl', 'mysqlnd', 'pdo', 'pdo_mysql'],
        'mariadb' => ['openssl', 'mysqlnd', 'pdo', 'pdo_mysql'],
        'pgsql' => ['pdo', 'pdo_pgsql'],
    ];

    /**
     * Null if a package has a hand in the connection, as for passwords that expire.
     *
     * @param string $table As it stands in SQL.
     * @return Settings|null
     */
    public static function of(Container $app, Connection $database, string $table): ?array
    {
        $config = (array) $database->getConfig();
        $driver = $database->getDriverName();
        $connector = isset(self::EXTENSIONS[$driver]) ? $app['db.factory']->createConnector($config) : null;
        if ($connector === null || !self::isLaravels($connector) || !self::isLaravels($database)) {
            return null;
        }
        $identitySql = self::identitySql($database, $table);

        return [
            'driver' => $driver,
            'table' => $table,
            'dsns' => self::dsns($database, $connector),
            'username' => $config['username'] ?? null,
            'password' => $config['password'] ?? null,
            'options' => $connector->getOptions($config),
            // PostgreSQL's client reads these, and they may come from .env.
            'variables' => array_intersect_key(getenv(), array_flip(preg_grep('/^PG/', array_keys(getenv())) ?: [])),
            'extensions' => array_values(array_filter(self::EXTENSIONS[$driver], 'extension_loaded')),
            'statements' => self::sessionStatements($database),
            'identity_sql' => $identitySql,
            'identity' => implode("\n", self::row($database, $identitySql)),
        ];
    }

    private static function isLaravels(object $object): bool
    {
        return str_starts_with($object::class, 'Illuminate\\');
    }

    /** @return list<string> One for each host. */
    private static function dsns(Connection $database, object $connector): array
    {
        if ($database->getDriverName() === 'sqlite') {
            return ['sqlite:' . self::row($database, 'pragma database_list')[2]];
        }
        $config = (array) $database->getConfig();
        $getDsn = ProtectedAccess::method($connector, 'getDsn');
        $dsnFor = static fn (?string $host): string => (string) $getDsn?->__invoke(['host' => $host] + $config);

        return array_map($dsnFor, array_values((array) ($config['host'] ?? [null])));
    }

    /** @return list<string> They set up what the probe's queries depend on. */
    private static function sessionStatements(Connection $database): array
    {
        $quote = [$database->getPdo(), 'quote'];
        if ($database->getDriverName() === 'sqlite') {
            return ['pragma busy_timeout = ' . (int) self::row($database, 'pragma busy_timeout')[0]];
        }
        if ($database->getDriverName() === 'pgsql') {
            return ["select set_config('search_path', {$quote(self::row($database, 'show search_path')[0])}, false)"];
        }
        [$characters, $collation] = self::row($database, 'select @@character_set_client, @@collation_connection');

        return ["set names {$quote($characters)} collate {$quote($collation)}"];
    }

    /**
     * An app can change its connection in ways that no setting shows. A probe that then read another table would see no
     * job, so it must get the same answer to this query as the app does.
     */
    private static function identitySql(Connection $database, string $table): string
    {
        $tableIsReadable = "(select count(*) from $table where 1 = 0) as jobs";
        $name = $database->getPdo()->quote($table);

        return match ($database->getDriverName()) {
            'sqlite' => "select $tableIsReadable",
            'pgsql' => "select $tableIsReadable, current_database(), current_user, to_regclass($name)::oid,"
                . ' extract(epoch from pg_postmaster_start_time())::text as started',
            default => "select $tableIsReadable, database(), current_user(), @@hostname, @@port",
        };
    }

    /** @return list<mixed> */
    private static function row(Connection $database, string $sql): array
    {
        return array_values((array) $database->select($sql, [], false)[0]);
    }
}
