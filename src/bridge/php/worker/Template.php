<?php

declare(strict_types=1);

namespace Drover\Bridge;

use FFI;
use Throwable;

/**
 * A bare PHP process that workers are forked from. It never loads the app, so they share its opcache and nothing
 * else.
 */
final class Template
{
    /** These keep threads, or a connection to an agent, that a fork would leave broken. */
    private const UNSAFE_EXTENSIONS = [
        'grpc', 'newrelic', 'ddtrace', 'datadog-profiling', 'elastic_apm', 'blackfire', 'tideways', 'instana',
    ];

    /**
     * Returns only in a new worker.
     *
     * @return list<string> that worker's arguments
     */
    public static function serve(string $title): array
    {
        @cli_set_process_title($title);
        $channel = Channel::attach(false);
        $obstacle = self::obstacle();
        $libc = self::libc();
        $hasPipe = stream_get_meta_data(STDOUT)['stream_type'] === 'STDIO';
        $channel->tell($obstacle === '' && $libc === null && $hasPipe ? 'needs_socket' : 'template', $obstacle);
        while ($channel->open) {
            $order = $channel->receive(3600);
            if ($order !== null && self::fork($channel, $order['token'])) {
                $channel->close();
                self::becomeWorker($order['token'], $libc);

                return $order['arguments'];
            }
        }
        exit(0);
    }

    /** Why workers cannot be forked from this PHP, if they cannot. */
    private static function obstacle(): string
    {
        $needed = ['pcntl_fork', 'pcntl_waitpid', 'posix_kill', 'posix_getppid', 'posix_setsid', 'putenv'];
        foreach ([...$needed, 'opcache_get_status'] as $function) {
            if (!function_exists($function)) {
                return "this PHP has no $function()";
            }
        }
        if (!is_array(@opcache_get_status(false))) {
            return 'opcache is switched off';
        }
        foreach (array_filter(self::UNSAFE_EXTENSIONS, 'extension_loaded') as $extension) {
            return "the $extension extension does not survive a fork";
        }

        return count(@glob('/proc/self/task/*') ?: []) > 1 ? 'an extension runs threads, which no fork survives' : '';
    }

    private static function libc(): ?FFI
    {
        try {
            return FFI::cdef('int open(const char *path, int flags); int dup2(int from, int to); int close(int fd);');
        } catch (Throwable) {
            return null;
        }
    }

    /** Forks twice, so that the worker passes to the master, which is a subreaper. True in the worker. */
    private static function fork(Channel $channel, string $token): bool
    {
        $middle = @pcntl_fork();
        if ($middle < 0) {
            $channel->tell('fork_failed', $token);
        } elseif ($middle > 0) {
            pcntl_waitpid($middle, $status);
        } else {
            $middle = (int) getmypid();
            $worker = @pcntl_fork();
            if ($worker < 0) {
                $channel->tell('fork_failed', $token);
            } elseif ($worker === 0) {
                while (posix_getppid() === $middle) {
                    usleep(20);
                }

                return true;
            }
            // Not exit(), which would run PHP's whole shutdown first.
            posix_kill($middle, SIGKILL);
        }

        return false;
    }

    private static function becomeWorker(string $token, ?FFI $libc): void
    {
        posix_setsid();
        mt_srand();
        putenv("DROVER_WORKER=$token");
        $_SERVER['DROVER_WORKER'] = $_ENV['DROVER_WORKER'] = $token;
        $_SERVER['REQUEST_TIME'] = (int) $_SERVER['REQUEST_TIME_FLOAT'] = microtime(true);
        // The directory may have been replaced under its name since the template entered it.
        @chdir((string) getenv('PWD'));
        if ($libc !== null) {
            self::takeOwnOutput($libc);
        }
    }

    /** Without FFI a worker keeps the template's socket, and the master tells writers apart by their pid. */
    private static function takeOwnOutput(mixed $libc): void
    {
        [$writeOnly, $readWrite] = [1, 2];
        // Were the master to die just now, opening a pipe that has no reader would hang.
        $reader = $libc->open(Channel::file('out'), $readWrite);
        $pipe = $libc->open(Channel::file('out'), $writeOnly);
        $libc->close($reader);
        if ($pipe >= 0) {
            $libc->dup2($pipe, 1);
            $libc->dup2($pipe, 2);
            $libc->close($pipe);
        }
    }
}
