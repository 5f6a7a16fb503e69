<?php

declare(strict_types=1);

namespace Drover\Oracle;

/**
 * Cases that version 0.1.0 fails. A: a quick hand-back meets the job's own lock. B: healthy work is killed. C: the
 * shared opcache serves wrong code. D: old workers take jobs that they cannot run.
 */
final class Regressions
{
    /** @return array<string, Scenario> with times cut down through the settings */
    public static function short(): array
    {
        $killed = ['event' => 'kill-worker'];
        $overruns = ['trouble' => 'overrun', 'timeout' => 2];

        return [
            'A-overlap' => self::of(['tries' => 3], $killed, [['guard' => 'overlap', 'held' => 1]]),
            'A-overlap-drop' => self::of(
                ['tries' => 3, 'driver' => 'database', 'cache' => 'database'],
                $killed,
                [['guard' => 'overlap-drop', 'held' => 1]],
            ),
            'B-slow-failed' => self::of(['kill_grace' => 1], [], [$overruns + ['failed_seconds' => 3]]),
            'B-frozen-manager' => self::of(
                ['timeout' => 3, 'kill_grace' => 1],
                ['event' => 'freeze-manager', 'seconds' => 5],
                [['held' => 1, 'seconds' => 1], ...array_fill(0, 6, ['seconds' => 1])],
            ),
            'B-frozen-redis' => self::of(
                ['pop_timeout' => 2, 'retry_after' => 8],
                ['event' => 'redis-frozen-at-pop', 'seconds' => 5],
                [[]],
            ),
            'C-require' => self::of([], [], array_fill(0, 4, ['work' => 'require'])),
            'C-view' => self::of(['client' => 'predis'], [], array_fill(0, 4, ['work' => 'view'])),
            'C-half-written-view' => self::of([], [], array_fill(0, 3, ['work' => 'half-written-view'])),
            'D-new-class' => self::of(
                ['sleep' => 3],
                ['event' => 'deploy-symlink'],
                [[], ...array_fill(0, 3, ['class' => 'new', 'during' => true])],
            ),
        ];
    }

    /** @return array<string, Scenario> with Drover's default limits */
    public static function fullSize(): array
    {
        return [
            'A-overlap-full' => self::of(
                ['tries' => 3, 'retry_after' => 25, 'workers' => 2],
                ['event' => 'kill-worker'],
                [['guard' => 'overlap', 'held' => 1]],
            ),
            'B-slow-failed-full' => self::of([], [], [['trouble' => 'overrun', 'timeout' => 2, 'failed_seconds' => 7]]),
            'B-frozen-manager-full' => self::of(
                ['timeout' => 3],
                ['event' => 'freeze-manager', 'seconds' => 10],
                [['held' => 1, 'seconds' => 1], ...array_fill(0, 11, ['seconds' => 1])],
            ),
            'B-frozen-redis-full' => self::of(
                ['retry_after' => 45],
                ['event' => 'redis-frozen-at-pop', 'seconds' => 36],
                [[]],
            ),
        ];
    }

    /**
     * @param array<string, mixed> $settings
     * @param array<string, mixed> $round
     * @param list<array<string, mixed>> $jobs
     */
    private static function of(array $settings, array $round, array $jobs): Scenario
    {
        $names = array_map(static fn (int $number): string => "j$number", range(1, count($jobs)));

        return new Scenario(['settings' => $settings, 'rounds' => [$round + ['jobs' => array_combine($names, $jobs)]]]);
    }
}
