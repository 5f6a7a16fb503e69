<?php

declare(strict_types=1);

namespace Drover\Oracle;

use RuntimeException;

/** One side's directory: releases, a `current` link and shared storage, as a deploy tool lays them out. */
final class Site
{
    private const COPIED = [
        'app', 'artisan', 'bootstrap', 'composer.json', 'config', 'database', 'resources', 'routes',
    ];

    /** @param string $app a new laravel/laravel */
    public function __construct(public readonly string $root, private string $app)
    {
        mkdir($root, 0755);
        $this->run('cp', '-r', "$app/storage", "$root/storage");
        touch("$root/storage/ledger");
        $this->createRelease('first');
        symlink("$root/first", "$root/current");
    }

    public static function user(): string
    {
        return posix_getpwuid(posix_geteuid())['name'];
    }

    /** @param array<string, mixed> $settings */
    public function configure(array $settings, int $redisPort, Database $database, bool $holdsPops): void
    {
        $config = [
            'app.key' => str_repeat('k', 32),
            'cache.default' => $settings['cache'],
            'database.default' => 'oracle',
            'database.connections.oracle' => $database->connection,
            'database.redis.client' => $settings['client'],
            'queue.default' => $settings['driver'],
            'queue.batching.database' => 'oracle',
            'queue.failed.database' => 'oracle',
            'queue.connections.redis.retry_after' => $settings['retry_after'],
            'queue.connections.database.retry_after' => $settings['retry_after'],
            'oracle.holds_pops' => $holdsPops,
        ];
        // Each is set, so that no variable of the caller's can point the app at another server.
        $address = ['url' => null, 'host' => '127.0.0.1', 'port' => $redisPort, 'username' => null, 'password' => null];
        foreach ($address as $key => $value) {
            $config["database.redis.default.$key"] = $value;
            $config["database.redis.cache.$key"] = $value;
        }
        file_put_contents("$this->root/storage/config.json", json_encode($config));
    }

    public function deployBySymlink(): void
    {
        $this->createRelease('second');
        $this->addNewClass('second');
        symlink("$this->root/second", "$this->root/next");
        rename("$this->root/next", "$this->root/current");
    }

    public function deployInPlace(): void
    {
        $this->addNewClass('current');
    }

    /** Runs a command to its end. */
    public function run(string ...$command): void
    {
        $line = implode(' ', array_map(escapeshellarg(...), $command));
        exec('cd ' . escapeshellarg($this->root) . " && $line 2>&1", $output, $status);
        if ($status !== 0) {
            throw new RuntimeException("$line: " . implode("\n", $output));
        }
    }

    private function addNewClass(string $release): void
    {
        copy(dirname(__DIR__, 2) . '/next/NewJob.php', "$this->root/$release/app/Jobs/NewJob.php");
    }

    private function createRelease(string $name): void
    {
        $release = "$this->root/$name";
        mkdir("$release/vendor", recursive: true);
        $this->run('cp', '-rp', '-t', $release, ...array_map(fn (string $part) => "$this->app/$part", self::COPIED));
        $this->run('cp', '-rp', dirname(__DIR__, 2) . '/overlay/.', $release);
        copy("$this->app/.env.example", "$release/.env");
        symlink("$this->root/storage", "$release/storage");
        // The autoloader finds the app's classes from its own real path, so it is copied. Packages are shared.
        $this->run('cp', '-rp', "$this->app/vendor/autoload.php", "$this->app/vendor/composer", "$release/vendor");
        foreach (array_diff(scandir("$this->app/vendor") ?: [], scandir("$release/vendor") ?: []) as $package) {
            symlink("$this->app/vendor/$package", "$release/vendor/$package");
        }
    }
}
