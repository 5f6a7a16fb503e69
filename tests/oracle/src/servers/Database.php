<?php

declare(strict_types=1);

namespace Drover\Oracle;

use RuntimeException;

/** One side's database. */
final class Database
{
    /** @var array<string, mixed> as in config/database.php */
    public readonly array $connection;
    private Port $port;
    private ?Server $server = null;

    public function __construct(private Site $site, string $kind)
    {
        $this->port = new Port();
        $address = ['host' => '127.0.0.1', 'port' => $this->port->number, 'prefix' => ''];
        $this->connection = match ($kind) {
            'mariadb' => $this->startMariaDb() + $address,
            'pgsql' => $this->startPostgres() + $address,
            default => $this->createSqlite(),
        };
    }

    /** A PostgreSQL that is killed leaves its shared memory behind. */
    public function __destruct()
    {
        if (($this->connection['driver'] ?? '') === 'pgsql') {
            $this->server?->stop(SIGQUIT);
        }
    }

    /** @return array<string, mixed> */
    private function createSqlite(): array
    {
        $file = "{$this->site->root}/database.sqlite";
        touch($file);

        return ['driver' => 'sqlite', 'database' => $file, 'prefix' => '', 'synchronous' => 'OFF'];
    }

    /** @return array<string, mixed> */
    private function startMariaDb(): array
    {
        $data = "{$this->site->root}/mariadb";
        mkdir("$data/shop", recursive: true);
        $command = [
            '/usr/sbin/mariadbd', '--no-defaults', "--datadir=$data", "--socket=$data/socket", "--tmpdir=$data",
            '--bind-address=127.0.0.1', "--port={$this->port->number}", '--skip-grant-tables', '--user=' . Site::user(),
            '--innodb-flush-log-at-trx-commit=2', '--innodb-log-file-size=32M',
        ];
        $this->server = new Server($command, $data, "$data.log", 'ready for connections');

        return ['driver' => 'mysql', 'database' => 'shop', 'username' => 'root', 'charset' => 'utf8mb4'];
    }

    /** @return array<string, mixed> */
    private function startPostgres(): array
    {
        $installed = glob('/usr/lib/postgresql/*/bin') ?: throw new RuntimeException('PostgreSQL is not installed');
        $programs = end($installed);
        $data = "{$this->site->root}/postgres";
        mkdir($data, 0700);
        $as = [];
        if (posix_geteuid() === 0) {
            chown($data, 65534);
            $as = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
        }
        $options = ['--no-sync', '--no-locale', '-E', 'UTF8', '-A', 'trust', '-U', 'shop', $data];
        $this->site->run(...$as, ...["$programs/initdb"], ...$options);
        $command = [
            ...$as, "$programs/postgres", '-D', $data, '-h', '127.0.0.1', '-p', "{$this->port->number}", '-k', $data,
            '-F', '--autovacuum=off', '--dynamic-shared-memory-type=mmap',
        ];
        $this->server = new Server($command, $data, "$data.log", 'ready to accept connections');

        return ['driver' => 'pgsql', 'database' => 'postgres', 'username' => 'shop'];
    }
}
