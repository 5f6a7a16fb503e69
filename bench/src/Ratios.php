<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Drover against the best of its peers. Each ratio is taken within a round, and printed with its spread. */
final class Ratios
{
    private const PEERS = '/^(Supervisor|Horizon)/';
    private const POLLING = '/^(Supervisor|Horizon)(, tuned)?$/';
    private const BLOCKING = '/block_for/';
    private const BURST_FLOOR = 6.25;

    public function __construct(private Report $report)
    {
    }

    public function print(): void
    {
        echo "\n| Ratio | Median (least to most) | Goal | |\n|---|---|---|---|\n";
        foreach ($this->rows() as [$title, $ratios, $least, $most]) {
            if ($ratios === []) {
                continue;
            }
            $median = Report::median($ratios);
            $goal = $least > 0 ? "≥ $least" : ($most < INF ? "≤ $most" : '');
            $verdict = $median >= $least && $median <= $most ? 'met' : '**missed**';
            printf("| %s | %s | %s | %s |\n", $title, self::spread($ratios), $goal, $goal === '' ? '' : $verdict);
        }
        $this->printThroughput();
    }

    /** @return list<array{string, list<float>, float, float}> A title, each round's ratio, and the goal's bounds. */
    private function rows(): array
    {
        $empty = static fn (string $broker): string => Throughput::measure($broker, 'empty', 1);
        $stock = '/^Supervisor, tuned/';
        $floor = array_fill(0, count($this->ours('burst')), self::BURST_FLOOR);

        return [
            ['Empty jobs on Redis: Drover / stock worker', $this->higher($empty(Site::REDIS), $stock), 3, INF],
            ['The same on MariaDB', $this->higher($empty('MariaDB'), $stock), 1.5, INF],
            ['The same on PostgreSQL', $this->higher($empty('PostgreSQL'), $stock), 1.5, INF],
            ['Dispatch to start: best polling peer / Drover', $this->lower('latency Redis', self::POLLING), 25, INF],
            ['The same, best peer with `block_for`', $this->lower('latency Redis', self::BLOCKING), 1.2, INF],
            ['The same, best peer of all', $this->lower('latency Redis', self::PEERS), 0, INF],
            ['The same with TLS', $this->lower('latency ' . Site::TLS, self::PEERS), 0, INF],
            ['The same on MariaDB', $this->lower('latency MariaDB', self::PEERS), 0, INF],
            ['Wait in a deploy: best polling peer / Drover', $this->lower('deploy', self::POLLING), 30, INF],
            ['The same, best peer with `block_for`', $this->lower('deploy', self::BLOCKING), 1, INF],
            ['The same, best peer of all', $this->lower('deploy', self::PEERS), 0, INF],
            ['From zero workers: Drover / one plain boot', $this->between('zero', 'boot'), 0, 0.2],
            ['Burst: Drover / its floor', self::divide($this->ours('burst'), $floor), 0, 1.1],
            ['Burst: best peer / Drover', $this->lower('burst', self::PEERS), 0, INF],
            ['Memory with 32 workers: best peer / Drover', $this->lower('busy_memory', self::PEERS), 9, INF],
            ['Idle memory: Horizon / Drover', $this->lower('idle_memory', '/^Horizon/'), 30, INF],
            ['The same, best peer', $this->lower('idle_memory', self::PEERS), 0, INF],
            ['Drover\'s memory after heavy jobs / before', $this->between('after_heavy', 'before_heavy'), 0, 1.25],
            ['Memory after heavy jobs: best peer / Drover', $this->lower('after_heavy', self::PEERS), 0, INF],
            ['Commands to an idle Redis: stock worker / Drover', $this->lower('idle_commands', self::PEERS), 1, INF],
            ['Idle CPU: Horizon / Drover', $this->lower('idle_cpu', '/^Horizon/'), 10, INF],
            ['The probe\'s memory on SQLite, MB', $this->ours('probe_memory SQLite'), 0, 12],
            ['The same on MariaDB', $this->ours('probe_memory MariaDB'), 0, 12],
            ['The same on PostgreSQL', $this->ours('probe_memory PostgreSQL'), 0, 12],
            ['An outage: jobs that failed', $this->ours('outage_failed'), 0, 40],
            ['A rate: share of it that is used, %', $this->ours('throttled_rate'), 95, INF],
            ['A bad release: jobs that failed', $this->ours('release_failed'), 0, 10],
            ['Behind 100,000 held jobs: longest wait, ms', $this->ours('others_wait'), 0, 1000],
        ];
    }

    private function printThroughput(): void
    {
        echo "\n| Broker | Job | Workers | Drover | Stock | Quiet | Horizon | Drover / stock | Drover / best peer |\n";
        echo '|', str_repeat('---|', 9), "\n";
        foreach (Throughput::BROKERS as $broker) {
            foreach (array_keys(Throughput::JOBS) as $job) {
                foreach (Throughput::WORKERS as $workers) {
                    $this->printThroughputRow($broker, $job, $workers);
                }
            }
        }
    }

    private function printThroughputRow(string $broker, string $job, int $workers): void
    {
        $measure = Throughput::measure($broker, $job, $workers);
        $medians = array_map([Report::class, 'format'], $this->report->medians($measure));
        if ($medians === []) {
            return;
        }
        $cells = [$broker, $job, $workers];
        foreach (['Drover', 'Supervisor, tuned', 'Supervisor, quiet', 'Horizon, tuned'] as $name) {
            $cells[] = $medians[$name] ?? '';
        }
        $cells[] = self::spread($this->higher($measure, '/^Supervisor, tuned/'));
        $cells[] = self::spread($this->higher($measure, self::PEERS));
        echo '| ', implode(' | ', $cells), " |\n";
    }

    /** @return list<float> */
    private function ours(string $measure): array
    {
        return $this->report->samples($measure, 'Drover');
    }

    /** @return list<float> */
    private function between(string $measure, string $other): array
    {
        return self::divide($this->ours($measure), $this->ours($other));
    }

    /** @return list<float> How many times lower Drover's figure is than that of the peer with the lowest median. */
    private function lower(string $measure, string $peers): array
    {
        $medians = $this->report->medians($measure, $peers);
        asort($medians);

        return self::divide($this->report->samples($measure, (string) key($medians)), $this->ours($measure));
    }

    /** @return list<float> How many times higher Drover's figure is than that of the peer with the highest median. */
    private function higher(string $measure, string $peers): array
    {
        $medians = $this->report->medians($measure, $peers);
        arsort($medians);

        return self::divide($this->ours($measure), $this->report->samples($measure, (string) key($medians)));
    }

    /**
     * @param list<float> $above
     * @param list<float> $below
     * @return list<float> Nothing, if one of the two was not measured.
     */
    private static function divide(array $above, array $below): array
    {
        return count($above) === count($below) ? array_map('fdiv', $above, $below) : [];
    }

    /** @param list<float> $ratios */
    private static function spread(array $ratios): string
    {
        if ($ratios === []) {
            return '';
        }
        $figures = [Report::median($ratios), min($ratios), max($ratios)];

        return vsprintf('%s (%s to %s)', array_map([Report::class, 'format'], $figures));
    }
}
