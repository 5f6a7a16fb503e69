<?php

declare(strict_types=1);

namespace Drover\Oracle;

use Closure;
use RuntimeException;
use Throwable;

/** Runs tasks in forks, since each side boots a Laravel of its own and may block on a frozen server. */
final class Parallel
{
    /**
     * @param array<Closure> $tasks
     * @return iterable<mixed> each result under its task's key, as it comes; a RuntimeException for one that threw
     */
    public static function run(array $tasks, int $atOnce): iterable
    {
        $running = [];
        $pids = [];
        // Through exit(), so that destructors end what was started.
        pcntl_signal(SIGTERM, static function () use (&$pids): never {
            array_map(static fn (int $pid): bool => posix_kill($pid, SIGTERM), $pids);
            array_map(static fn (int $pid): int => pcntl_waitpid($pid, $status), $pids);
            exit(1);
        });
        while ($tasks !== [] || $running !== []) {
            if ($tasks !== [] && count($running) < $atOnce) {
                $key = array_key_first($tasks);
                $file = (string) tempnam(sys_get_temp_dir(), 'result-');
                $pid = self::fork($tasks[$key], $file);
                $running[$pid] = [$key, $file];
                unset($tasks[$key]);
            } elseif (($pid = pcntl_wait($status, WNOHANG)) > 0) {
                [$key, $file] = $running[$pid];
                unset($running[$pid]);
                yield $key => self::collect($file);
            } else {
                usleep(100_000);
            }
            $pids = array_keys($running);
        }
    }

    private static function fork(Closure $task, string $file): int
    {
        $pid = pcntl_fork();
        if ($pid !== 0) {
            return $pid > 0 ? $pid : throw new RuntimeException('cannot fork');
        }
        pcntl_signal(SIGTERM, static fn () => exit(1));
        try {
            $result = [$task()];
        } catch (Throwable $error) {
            $result = $error->getMessage();
        }
        file_put_contents($file, serialize($result));
        exit(0);
    }

    private static function collect(string $file): mixed
    {
        $result = unserialize((string) file_get_contents($file));
        unlink($file);

        return is_array($result) ? $result[0] : new RuntimeException($result ?: 'a task ended without a result');
    }
}
