<?php

declare(strict_types=1);

namespace Drover\Bench;

use PDO;

/** A new SQLite file, MariaDB or PostgreSQL for one site. Each has its default settings, so every commit is synced. */
final class Database
{
    public const KINDS = ['SQLite', 'MariaDB', 'PostgreSQL'];

    private int $port;
    private ?Process $server = null;

    public function __construct(private string $kind, private string $root)
    {
        $this->port = Site::freePort();
    }

    public function __destruct()
    {
        // PostgreSQL would leave its shared memory behind if it were killed.
        if ($this->kind === 'PostgreSQL') {
            $this->server?->stop(SIGQUIT);
        }
    }

    public function start(Site $site): void
    {
        // The `remote` command creates tables of its own unless this file exists.
        touch("$this->root/database.sqlite");
        if ($this->kind === 'MariaDB') {
            $this->startMariaDb($site);
        } elseif ($this->kind === 'PostgreSQL') {
            $this->startPostgres($site);
        }
    }

    /** @return array<string, string|int> */
    public function variables(): array
    {
        $server = ['DB_HOST' => '127.0.0.1', 'DB_PORT' => $this->port, 'DB_USERNAME' => 'root'];

        return match ($this->kind) {
            'MariaDB' => ['DB_CONNECTION' => 'mariadb', 'DB_DATABASE' => 'shop'] + $server,
            'PostgreSQL' => ['DB_CONNECTION' => 'pgsql', 'DB_DATABASE' => 'postgres'] + $server,
            default => ['DB_CONNECTION' => 'sqlite', 'DB_DATABASE' => "$this->root/database.sqlite"],
        };
    }

    public function connect(): PDO
    {
        $dsn = match ($this->kind) {
            'MariaDB' => "mysql:host=127.0.0.1;port=$this->port;dbname=shop",
            'PostgreSQL' => "pgsql:host=127.0.0.1;port=$this->port;dbname=postgres",
            default => "sqlite:$this->root/database.sqlite",
        };

        return new PDO($dsn, 'root');
    }

    private function startMariaDb(Site $site): void
    {
        $data = "$this->root/mariadb";
        mkdir("$data/shop", 0700, true);
        $user = posix_getpwuid(posix_geteuid())['name'] ?? '';
        $options = ["--datadir=$data", "--socket=$data/socket", '--bind-address=127.0.0.1', "--port=$this->port"];
        $options = ['--no-defaults', ...$options, "--user=$user", '--skip-grant-tables'];
        $this->server = $site->start('/usr/sbin/mariadbd', ...$options);
        $site->awaitLog('ready for connections');
    }

    private function startPostgres(Site $site): void
    {
        $programs = dirname((glob('/usr/lib/postgresql/*/bin/initdb') ?: [''])[0]);
        $data = "$this->root/postgres";
        mkdir($data, 0700);
        $asOwner = [];
        // It refuses to run as root.
        if (posix_geteuid() === 0) {
            chown($data, 65534);
            $asOwner = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
        }
        $site->run(...$asOwner, ...["$programs/initdb", '--no-sync', '-E', 'UTF8', '-A', 'trust', '-U', 'root', $data]);
        $options = ['-D', $data, '-h', '127.0.0.1', '-p', "$this->port", '-k', $data];
        $this->server = $site->start(...$asOwner, ...["$programs/postgres", ...$options]);
        $site->awaitLog('database system is ready to accept connections');
    }
}
