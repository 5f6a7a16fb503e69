<?php

declare(strict_types=1);

namespace Drover\Oracle;

use InvalidArgumentException;

/** Every key of a case, with the values that can be drawn for it. The first is the default. */
final class Vocabulary
{
    public const ALWAYS = 99;

    public const SETTINGS = [
        'driver' => ['redis', 'database'],
        'database' => ['sqlite', 'mariadb', 'pgsql'],
        'client' => ['phpredis', 'predis'],
        'cache' => ['redis', 'database', 'file'],
        'workers' => [1, 2, 3],
        'from_zero' => [false, true],
        'tries' => [1, 2, 3],
        'timeout' => [60, 3],
        'retry_after' => [5, 8, 25, 45],
        'sleep' => [1, 3],
        'kill_grace' => [5, 1],
        'pop_timeout' => [30, 2],
        'hold' => ['none', 'pause', 'rate', 'max_running', 'breaker'],
    ];

    public const ROUND = [
        'as' => ['jobs', 'chain', 'batch'],
        'event' => [
            'none', 'kill-worker', 'term-worker', 'freeze-manager', 'kill-manager', 'stop-manager', 'deploy-symlink',
            'deploy-in-place', 'redis-down', 'redis-frozen', 'redis-frozen-at-pop', 'redis-full', 'redis-refusing',
        ],
        'seconds' => [1, 5, 10, 36],
        'restart' => ['restart', 'queue:restart'],
    ];

    public const JOB = [
        'class' => ['plain', 'unique', 'encrypted', 'new', 'raw-handler', 'raw-foreign'],
        'work' => [
            'none', 'row', 'transaction', 'open-transaction', 'require', 'view', 'half-written-view', 'subprocess',
            'background', 'print', 'log-to-stderr', 'close-stdout', 'chdir', 'reset-opcache', 'leak',
        ],
        'guard' => [
            'none', 'overlap', 'overlap-drop', 'overlap-shared', 'cache-lock', 'cache-add', 'funnel', 'rate-limited',
            'throttles-exceptions',
        ],
        'trouble' => [
            'none', 'throw', 'throw-in-transaction', 'lost-connection', 'release', 'fail', 'overrun', 'block', 'exit',
            'out-of-memory', 'killed',
        ],
        'times' => [1, 2, self::ALWAYS],
        'cargo' => ['none', 'odd', 'large'],
        'seconds' => [0, 1, 7],
        'delay' => [0, 2],
        'tries' => [0, 1, 2, 3],
        'backoff' => [0, 1, 2],
        'timeout' => [0, 2],
        'fail_on_timeout' => [false, true],
        'max_exceptions' => [0, 1, 2],
        'retry_until' => ['none', 'far', 'past'],
        'failed_seconds' => [0, 3, 7],
        'failed_throws' => [false, true],
        'held' => [0, 1, 2],
        'during' => [false, true],
    ];

    /**
     * @param array<string, list<mixed>> $table
     * @param array<string, mixed> $given
     * @return array<string, mixed>
     */
    public static function complete(array $table, array $given): array
    {
        return $given + array_map(static fn (array $values): mixed => $values[0], $table);
    }

    /**
     * Leaves out the defaults, and refuses what could not have been drawn.
     *
     * @param array<string, list<mixed>> $table
     * @param array<string, mixed> $given
     * @return array<string, mixed>
     */
    public static function reduce(array $table, array $given): array
    {
        foreach ($given as $key => $value) {
            $values = $table[$key] ?? throw new InvalidArgumentException("a case has no key `$key`");
            if (!in_array($value, $values, true)) {
                throw new InvalidArgumentException("`$key` must be one of " . json_encode($values));
            }
            if ($value === $values[0]) {
                unset($given[$key]);
            }
        }

        return $given;
    }
}
