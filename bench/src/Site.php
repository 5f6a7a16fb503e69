<?php

declare(strict_types=1);

namespace Drover\Bench;

use Redis;
use RuntimeException;

/** A fresh copy of the app with fresh servers, for one trial. */
final class Site
{
    public const REDIS = 'Redis';
    public const TLS = 'Redis with TLS';
    /** What makes up a release. */
    public const FILES = ['.env', 'app', 'artisan', 'bootstrap', 'composer.json', 'config', 'release.php', 'routes',
        'storage', 'vendor'];

    public string $root;
    public int $port;
    public ?Process $manager = null;
    public ?Database $database;
    private ?Process $server = null;
    private ?Process $remote = null;

    /**
     * The app's cache is where its queues are.
     *
     * @param string $broker One of the two constants, or of Database::KINDS.
     * @param array<string, mixed> $settings Laravel's, by dotted key.
     */
    public function __construct(public string $broker = self::REDIS, array $settings = [], string $app = 'bench-app')
    {
        $this->root = trim((string) shell_exec('mktemp -d /tmp/drover-bench-XXXXXX'));
        chmod($this->root, 0755);
        $this->copyApp(dirname(__DIR__, 2) . "/build/$app");
        $this->port = self::freePort();
        $settings += $this->startRedis();
        $this->database = new Database($this->usesRedis() ? 'SQLite' : $broker, $this->root);
        $this->database->start($this);

        $driver = $this->usesRedis() ? 'redis' : 'database';
        $variables = ['APP_ENV' => 'production', 'APP_DEBUG' => 'false', 'QUEUE_CONNECTION' => $driver];
        $variables += ['CACHE_STORE' => $driver, 'REDIS_PORT' => $this->port, 'REDIS_PREFIX' => 'shop_'];
        $variables += ['CONFIG' => json_encode($settings + ['app.shared' => $this->root], JSON_UNESCAPED_SLASHES)];
        // Of two lines with one name, the later counts.
        foreach ($variables + $this->database->variables() as $name => $value) {
            file_put_contents("$this->root/.env", "$name='$value'\n", FILE_APPEND);
        }
        $this->run('php', 'artisan', 'config:cache');
        $this->run('php', 'artisan', 'migrate', '--force');
    }

    public function __destruct()
    {
        $this->manager = $this->remote = $this->server = $this->database = null;
        exec('rm -rf ' . escapeshellarg($this->root));
    }

    public function usesRedis(): bool
    {
        return $this->broker === self::REDIS || $this->broker === self::TLS;
    }

    private function copyApp(string $app): void
    {
        foreach ([...array_diff(self::FILES, ['app', 'vendor']), 'database'] as $name) {
            $this->run('cp', '-rp', "$app/$name", '.');
        }
        symlink("$app/app", "$this->root/app");
        symlink("$app/vendor", "$this->root/vendor");
        touch("$this->root/journal");
    }

    /** @return array<string, mixed> The settings that the app needs for it. */
    private function startRedis(): array
    {
        $options = ['--bind', '127.0.0.1', '--port', "$this->port", '--save', ''];
        $settings = [];
        if ($this->broker === self::TLS) {
            $pem = "$this->root/redis.pem";
            $port = self::freePort();
            $this->run(...explode(' ', "openssl req -x509 -nodes -subj /CN=127.0.0.1 -keyout $pem.key -out $pem"));
            array_push($options, '--tls-port', "$port", '--tls-auth-clients', 'no');
            array_push($options, '--tls-cert-file', $pem, '--tls-key-file', "$pem.key");
            foreach (['default', 'cache'] as $name) {
                $settings["database.redis.$name.scheme"] = 'tls';
                $settings["database.redis.$name.port"] = $port;
                $settings["database.redis.$name.context"] = ['stream' => ['cafile' => $pem]];
            }
        }
        $this->server = $this->start('redis-server', ...$options);
        $this->await(fn (): bool => @fsockopen('127.0.0.1', $this->port) !== false, 0.01);

        return $settings;
    }

    public function redis(): Redis
    {
        $redis = new Redis();
        $redis->connect('127.0.0.1', $this->port);

        return $redis;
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

    /** The commands that Redis has run so far, with those inside scripts. */
    public function commands(): int
    {
        return (int) ((array) $this->redis()->info('stats'))['total_commands_processed'];
    }
}
