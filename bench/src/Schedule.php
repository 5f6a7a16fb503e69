<?php

declare(strict_types=1);

namespace Drover\Bench;

use Closure;

/** Which contenders run which trials. */
final class Schedule
{
    /** By name: the kind and the tuning. */
    public const CONTENDERS = [
        'Drover' => ['drover', 'defaults'],
        'Drover, SQLite' => ['drover', 'SQLite'],
        'Drover, no FFI' => ['drover', 'no FFI'],
        'Drover, no tracking' => ['drover', 'no tracking'],
        'Drover, http' => ['drover', 'http'],
        'Supervisor' => ['supervisor', 'defaults'],
        'Supervisor, tuned' => ['supervisor', 'tuned'],
        'Supervisor, block_for' => ['supervisor', 'blocking'],
        'Supervisor, quiet' => ['supervisor', 'quiet'],
        'Horizon' => ['horizon', 'defaults'],
        'Horizon, tuned' => ['horizon', 'tuned'],
        'Horizon, block_for' => ['horizon', 'blocking'],
    ];

    private const POLLING = ['Supervisor', 'Supervisor, tuned', 'Horizon', 'Horizon, tuned'];
    private const BLOCKING = ['Supervisor, block_for', 'Supervisor, quiet', 'Horizon, block_for'];
    private const TUNED = ['Supervisor, tuned', 'Horizon, tuned'];
    /** A method of Trials, a broker, and who runs it beside Drover. */
    private const TRIALS = [
        ['latency', Site::REDIS, [...self::POLLING, ...self::BLOCKING]],
        ['latency', Site::TLS, ['Drover, no tracking', 'Supervisor, block_for']],
        ['latency', 'MariaDB', ['Supervisor, tuned']],
        ['deploy', Site::REDIS, [...self::POLLING, ...self::BLOCKING]],
        ['zero', Site::REDIS, []],
        ['burst', Site::REDIS, ['Drover, no FFI', ...self::TUNED, 'Horizon']],
        ['heavy', Site::REDIS, ['Drover, no FFI', ...self::TUNED]],
        ['idle', Site::REDIS, ['Drover, http', ...self::TUNED]],
        ['idleDatabase', 'SQLite', ['Drover, no FFI']],
        ['idleDatabase', 'MariaDB', []],
        ['idleDatabase', 'PostgreSQL', []],
        ['idleRequests', Site::TLS, ['Drover, no tracking', 'Supervisor']],
    ];

    /** @return iterable<array{string, Contender, Closure(Contender): array<string, float>}> Each run, with its title. */
    public static function ofRound(int $round): iterable
    {
        foreach (self::TRIALS as [$trial, $broker, $others]) {
            $run = static fn (Contender $each): array => (new Trials($each))->$trial($each->site($broker));
            yield from self::runs("$trial $broker", $others, $run);
        }
        foreach (Throughput::BROKERS as $broker) {
            foreach (Throughput::WORKERS as $workers) {
                $run = static fn (Contender $each): array => (new Throughput($each, $each->site($broker)))
                    ->run($workers, array_keys(Throughput::JOBS));
                $horizon = $broker === Site::REDIS ? ['Horizon, tuned'] : [];
                $others = ['Supervisor, tuned', 'Supervisor, quiet', ...$horizon];
                yield from self::runs("throughput $broker $workers", $others, $run);
            }
        }
        // The incidents are long and count jobs, so they run once.
        foreach ($round === 1 ? Incidents::TRIALS : [] as $trial) {
            $run = static fn (Contender $each): array => (new Incidents($each))->$trial($each->site());
            $onSqlite = $trial === 'stoppedClass' ? ['Drover, SQLite'] : [];
            yield from self::runs($trial, [...$onSqlite, 'Horizon, tuned'], $run);
        }
    }

    /**
     * @param list<string> $others
     * @return iterable<array{string, Contender, Closure}>
     */
    private static function runs(string $title, array $others, Closure $run): iterable
    {
        foreach (['Drover', ...$others] as $name) {
            yield [$title, new Contender($name, ...self::CONTENDERS[$name]), $run];
        }
    }
}
