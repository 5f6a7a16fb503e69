<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Fixed cases in which Drover holds the jobs back, and the stock worker does not. */
final class HoldCases
{
    /** @return array<string, Scenario> */
    public static function all(): array
    {
        $jobs = [
            'j1' => ['held' => 1, 'tries' => 2],
            'j2' => ['trouble' => 'throw', 'tries' => 2],
            'j3' => ['trouble' => 'throw', 'times' => Vocabulary::ALWAYS],
            'j4' => ['class' => 'unique', 'cargo' => 'odd'],
            'j5' => ['class' => 'encrypted', 'delay' => 2],
            'j6' => ['class' => 'raw-handler'],
        ];
        $case = static fn (array $settings, array $round): Scenario
            => new Scenario(['settings' => $settings, 'rounds' => [$round + ['jobs' => $jobs]]]);

        return [
            'hold-pause' => $case(['hold' => 'pause'], ['event' => 'kill-manager', 'as' => 'batch']),
            'hold-rate' => $case(['hold' => 'rate', 'driver' => 'database'], ['event' => 'kill-worker']),
            'hold-breaker' => $case(['hold' => 'breaker', 'client' => 'predis'], ['event' => 'redis-down']),
        ];
    }
}
