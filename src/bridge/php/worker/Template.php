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
        $problem = self::whyForkIsUnsafe();
        $libc = self::loadLibc();
        $hasPipe = stream_get_meta_data(STDOUT)['stream_type'] === 'STDIO';
        // Without FFI the workers inherit this output, and only a socket lets the master tell their lines apart.
        $needsSocket = $problem === '' && $libc === null && $hasPipe;
        $channel->sendText($needsSocket ? 'needs_socket' : 'template', $problem);
        while ($channel->isOpen) {
            $order = $channel->receive(3600);
            if ($order === null) {
                continue;
            }
            $isWorker = self::fork($channel, $order['token']);
            if ($isWorker) {
                $channel->close();
                self::becomeWorker($order['token'], $libc);

                return $order['arguments'];
            }
        }
        exit(0);
    }

    /** Says why workers cannot be forked from this PHP, or gives an empty string if they can. */
    private static function whyForkIsUnsafe(): string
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
        foreach (self::UNSAFE_EXTENSIONS as $extension) {
            if (extension_loaded($extension)) {
                return "the $extension extension does not survive a fork";
            }
        }
        $threads = @glob('/proc/self/task/*') ?: [];

        return count($threads) > 1 ? 'an extension runs threads, which no fork survives' : '';
    }

    private static function loadLibc(): ?FFI
    {
        try {
            return FFI::cdef('int open(const char *path, int flags); int dup2(int from, int to); int close(int fd);');
        } catch (Throwable) {
            return null;
        }
    }

    /**
     * Forks twice and ends the process in between, so that the master, which is a subreaper, becomes the worker's
     * parent. Returns true in the worker, and false in the template.
     */
    private static function fork(Channel $channel, string $token): bool
    {
        $middle = @pcntl_fork();
        if ($middle < 0) {
            $channel->sendText('fork_failed', $token);
        } elseif ($middle > 0) {
            pcntl_waitpid($middle, $status);
        } else {
            $middle = (int) getmypid();
            $worker = @pcntl_fork();
            if ($worker < 0) {
                $channel->sendText('fork_failed', $token);
            } elseif ($worker === 0) {
                while (posix_getppid() === $middle) {
                    usleep(20);
                }

                return true;
            }
            // The process in between kills itself, because exit() would run PHP's whole shutdown first.
            posix_kill($middle, SIGKILL);
        }

        return false;
    }

    private static function becomeWorker(string $token, ?FFI $libc): void
    {
        posix_setsid();
        mt_srand();
        self::shareFilesOfDeploy((int) $_SERVER['REQUEST_TIME']);
        putenv("DROVER_WORKER=$token");
        $_ENV['DROVER_WORKER'] = $token;
        $_SERVER['DROVER_WORKER'] = $token;
        $_SERVER['REQUEST_TIME_FLOAT'] = microtime(true);
        $_SERVER['REQUEST_TIME'] = (int) $_SERVER['REQUEST_TIME_FLOAT'];
        // The directory may have been replaced under its name since the template entered it.
        @chdir((string) getenv('PWD'));
        if ($libc !== null) {
            self::redirectOutput($libc);
        }
    }

    /**
     * Opcache leaves out each file that is as new as the template, and a deploy often caches its config in that very
     * second. Such a file is safe to share once the second has passed, since any change then gives it another time.
     */
    private static function shareFilesOfDeploy(int $templateStart): void
    {
        // This takes in the second after the start too. No value stops short of that, since 0 means no protection.
        if (time() > $templateStart + 1 && function_exists('ini_set')) {
            ini_set('opcache.file_update_protection', '-1');
        }
    }

    /**
     * Points standard output and error at the worker's own pipe. That needs FFI. Without it a worker keeps the
     * template's socket, and the master tells writers apart by their pid.
     */
    private static function redirectOutput(mixed $libc): void
    {
        $writeOnly = 1;
        $readWrite = 2;
        // Opening a pipe that has no reader would hang. The worker holds a reader itself, in case the master just died.
        $reader = $libc->open(Channel::runtimeFile('out'), $readWrite);
        $pipe = $libc->open(Channel::runtimeFile('out'), $writeOnly);
        $libc->close($reader);
        if ($pipe >= 0) {
            $libc->dup2($pipe, 1);
            $libc->dup2($pipe, 2);
            $libc->close($pipe);
        }
    }
}
