<?php

declare(strict_types=1);

namespace Drover\Bench;

use Redis;
use RuntimeException;

/** A fresh copy of the app with a fresh Redis, for one trial. */
final class Site
{
    public string $root;
    public int $port;
    public ?Process $manager = null;
    private ?Process $server = null;
    private ?Process $remote = null;

    public function __construct(string $vendor, string $dotenv = '')
    {
        $this->root = trim((string) shell_exec('mktemp -d /tmp/drover-bench-XXXXXX'));
        $this->run('cp', '-rp', dirname(__DIR__, 2) . '/tests/app/.', '.');
        $this->run('mkdir', '-p', 'bootstrap/cache', 'storage/framework');
        symlink($vendor, "$this->root/vendor");
        touch("$this->root/journal");
        $this->port = self::freePort();
        file_put_contents("$this->root/.env", "SHARED=$this->root\nREDIS_PORT=$this->port\n$dotenv\n");
        $this->server = $this->start('redis-server', '--bind', '127.0.0.1', '--port', "$this->port", '--save', '');
        $this->await(fn (): bool => @fsockopen('127.0.0.1', $this->port) !== false);
    }

    public function __destruct()
    {
        $this->manager = $this->remote = $this->server = null;
        exec('rm -rf ' . escapeshellarg($this->root));
    }

    public static function freePort(): int
    {
        $free = stream_socket_server('tcp://127.0.0.1:0') ?: throw new RuntimeException('no port is free');

        return (int) explode(':', (string) stream_socket_get_name($free, false))[1];
    }

    public function start(string ...$command): Process
    {
        return new Process(array_values($command), $this->root, "$this->root/log");
    }

    public function run(string ...$command): void
    {
        $process = $this->start(...$command);
        $this->await(static fn (): bool => !$process->isRunning(), 0.001);
    }

    public function await(callable $condition, float $step = 0.1): void
    {
        for ($until = time() + 180; !$condition(); usleep((int) ($step * 1e6))) {
            if (time() > $until || $this->server?->isRunning() === false) {
                throw new RuntimeException('gave up: ' . substr((string) file_get_contents("$this->root/log"), -2000));
            }
        }
    }

    public function awaitLog(string $text): void
    {
        $this->await(fn (): bool => str_contains((string) file_get_contents("$this->root/log"), $text));
    }

    /** @param array<string, mixed> $request See the app's `remote` command. */
    public function dispatch(array $request, ?callable $meanwhile = null): void
    {
        $this->remote ??= new Process(['php', 'artisan', 'remote'], $this->root);
        $this->remote->send((string) json_encode($request));
        $meanwhile && $meanwhile();
        if (!str_contains($answer = $this->remote->answer(), 'result')) {
            throw new RuntimeException("cannot dispatch: $answer");
        }
    }

    /** Ends the dispatcher, which would otherwise take a share of the pages that PHP processes have in common. */
    public function closeRemote(): void
    {
        $this->remote = null;
    }

    /** @return list<array<string, mixed>> the journal's entries for these jobs, once there are `$count` */
    public function entries(string $event, string $id, int $count = 1): array
    {
        $start = "{\"event\":\"$event\",\"id\":\"$id";
        $this->await(fn (): bool => $this->count($event, $id) >= $count);
        $lines = array_filter(file("$this->root/journal") ?: [], fn (string $l): bool => str_starts_with($l, $start));

        return array_values(array_map(static fn (string $line): array => json_decode($line, true), $lines));
    }

    /** How many such entries the journal has now. */
    public function count(string $event, string $id): int
    {
        return substr_count((string) file_get_contents("$this->root/journal"), "{\"event\":\"$event\",\"id\":\"$id");
    }

    public function serverPid(): int
    {
        return (int) $this->server?->pid;
    }

    /** @return list<float> milliseconds from dispatch to start */
    public function waits(string $id, int $count): array
    {
        $wait = static fn (array $job): float => 1000 * ($job['at'] - $job['dispatched']);

        return array_map($wait, $this->entries('start', $id, $count));
    }

    /** Changes to the data in Redis so far. */
    public function writes(): int
    {
        $redis = new Redis();
        $redis->connect('127.0.0.1', $this->port);

        return (int) ((array) $redis->info('persistence'))['rdb_changes_since_last_save'];
    }
}
