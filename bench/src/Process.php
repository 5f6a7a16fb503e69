<?php

declare(strict_types=1);

namespace Drover\Bench;

use RuntimeException;

/** A started command. It is killed, with its descendants, when this object goes. */
final class Process
{
    public int $pid;
    /** @var resource */
    private $handle;
    /** @var array<int, resource> */
    private array $pipes = [];

    /** @param list<string> $command Without a `$log`, its input and output are pipes for ask(). */
    public function __construct(array $command, string $directory, ?string $log = null)
    {
        $streams = $log === null
            ? [['pipe', 'r'], ['pipe', 'w']]
            : [['file', '/dev/null', 'r'], ['file', $log, 'a'], ['file', $log, 'a']];
        $this->handle = proc_open($command, $streams, $this->pipes, $directory)
            ?: throw new RuntimeException("cannot start $command[0]");
        $this->pid = proc_get_status($this->handle)['pid'];
    }

    public function __destruct()
    {
        if ($this->isRunning()) {
            // Stopped first, so that none replaces a child that it sees die.
            for ($stopped = []; $new = array_diff($this->tree(), $stopped); $stopped = [...$stopped, ...$new]) {
                array_map(static fn (int $pid): bool => posix_kill($pid, SIGSTOP), $new);
            }
            array_map(static fn (int $pid): bool => posix_kill($pid, SIGKILL), $stopped);
        }
        proc_close($this->handle);
    }

    public function isRunning(): bool
    {
        return proc_get_status($this->handle)['running'];
    }

    public function stop(int $signal): void
    {
        posix_kill($this->pid, $signal);
        while ($this->isRunning()) {
            usleep(10_000);
        }
    }

    public function send(string $line): void
    {
        fwrite($this->pipes[0], "$line\n");
    }

    public function answer(): string
    {
        return (string) fgets($this->pipes[1]);
    }

    /** @return list<int> itself and its descendants, or those whose command line matches */
    public function tree(string $pattern = '//'): array
    {
        for ($pids = [$this->pid], $i = 0; $i < count($pids); $i++) {
            foreach (glob("/proc/$pids[$i]/task/*/children") ?: [] as $file) {
                array_push($pids, ...array_filter(array_map('intval', explode(' ', self::read($file)))));
            }
        }
        $command = static fn (int $pid): string => strtr(self::read("/proc/$pid/cmdline"), "\0", ' ');

        return array_values(array_filter($pids, static fn (int $pid): bool => !!preg_match($pattern, $command($pid))));
    }

    /**
     * @param list<int> $pids
     * @param 'Pss'|'Rss' $kind
     */
    public static function megabytes(array $pids, string $kind = 'Pss'): float
    {
        $size = fn (int $pid): int => (int) substr(strstr(self::read("/proc/$pid/smaps_rollup"), "$kind:") ?: '', 4);

        return array_sum(array_map($size, $pids)) / 1024;
    }

    /**
     * Milliseconds of CPU for each second that passes.
     *
     * @param list<int> $pids
     */
    public static function cpu(array $pids, int $seconds): float
    {
        $before = self::cpuSoFar($pids);
        sleep($seconds);

        return (self::cpuSoFar($pids) - $before) / $seconds;
    }

    /**
     * Milliseconds of CPU since their start.
     *
     * @param list<int> $pids
     */
    public static function cpuSoFar(array $pids): float
    {
        $files = array_merge(...array_map(fn (int $id): array => glob("/proc/$id/task/*/schedstat") ?: [], $pids));

        return array_sum(array_map(static fn (string $file): int => (int) self::read($file), $files)) / 1e6;
    }

    private static function read(string $file): string
    {
        return (string) @file_get_contents($file);
    }
}
