<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Medians over the rounds, as Markdown tables and as a chart. */
final class Report
{
    public const MEASURES = [
        'latency' => 'Dispatch to start, idle pool, ms',
        'zero' => 'The same from zero workers, ms',
        'boot' => 'One plain boot, ms',
        'burst' => '1,000 jobs of 200 ms, cap 32, s',
        'busy_memory' => 'Memory with 32 workers, MB',
        'idle_memory' => 'Memory, three queues, long idle, MB',
        'deploy' => 'Worst wait during a deploy, ms',
        'throughput' => 'Empty jobs per second, one worker',
        'writes' => 'Changes in Redis per job',
        'idle_cpu' => 'Managers\' CPU when idle, ms/s',
        'outage_failed' => 'Of 5,000 jobs for a service that is down for 5 minutes, failed',
        'throttled_releases' => '160 jobs at 10 a second: pops that ended in a release',
        'throttled_rate' => 'The same: share of the allowed rate, %',
        'release_failed' => 'Of 1,500 jobs during a deploy whose jobs throw, failed',
        'others_started' => 'One class stopped: of 20 other jobs, started',
        'set_aside' => 'The same: time to set 100,000 jobs aside, s',
        'others_wait' => 'The same: longest wait of another job behind those, ms',
        'held_cpu' => 'The same: CPU of Drover and the broker while they wait, ms/s',
    ];

    /** @var array<string, array<string, list<float>>> by measure and contender */
    private array $samples = [];

    /** @param list<float> $values */
    public static function median(array $values): float
    {
        sort($values);

        return ($values[intdiv(count($values), 2)] + $values[intdiv(count($values) - 1, 2)]) / 2;
    }

    /** @param array<string, float> $figures */
    public function add(string $contender, array $figures): void
    {
        foreach ($figures as $measure => $figure) {
            $this->samples[$measure][$contender][] = $figure;
        }
    }

    /** @return array<string, float> */
    private function medians(string $measure, string $pattern = '//'): array
    {
        $matches = static fn (string $name): bool => (bool) preg_match($pattern, $name);
        $samples = array_filter($this->samples[$measure] ?? [], $matches, ARRAY_FILTER_USE_KEY);

        return array_map([self::class, 'median'], $samples);
    }

    private static function format(float $figure): string
    {
        return number_format($figure, $figure >= 100 ? 0 : ($figure >= 10 ? 1 : 2));
    }

    /** @param list<string> $contenders */
    public function print(array $contenders): void
    {
        echo "\n| Measure | ", implode(' | ', $contenders), " |\n|", str_repeat('---|', count($contenders) + 1), "\n";
        foreach (array_intersect_key(self::MEASURES, $this->samples) as $measure => $title) {
            $medians = array_map([self::class, 'format'], $this->medians($measure));
            $cells = array_map(static fn (string $name): string => $medians[$name] ?? '', $contenders);
            echo "| $title | ", implode(' | ', $cells), " |\n";
        }
        echo "\n| Ratio | Measured | Target | |\n|---|---|---|---|\n";
        $best = fn (string $measure, string $pattern): float => min($this->medians($measure, $pattern) ?: [NAN]);
        $ours = fn (string $measure): float => $best($measure, '/^Drover$/');
        [$polling, $peers] = ['/^(Supervisor|Horizon)(, tuned)?$/', '/^(Supervisor|Horizon)/'];
        $ratios = [
            ['Dispatch to start: best polling peer / Drover', $best('latency', $polling) / $ours('latency'), 25, INF],
            ['The same, best peer with `block_for`', $best('latency', '/block_for/') / $ours('latency'), 25, INF],
            ['From zero: Drover / one plain boot', $ours('zero') / $ours('boot'), 0, 0.5],
            ['Burst: Drover / the floor of 6.25 s', $ours('burst') / 6.25, 0, 1.1],
            ['Memory with 32 workers: best peer / Drover', $best('busy_memory', $peers) / $ours('busy_memory'), 6, INF],
            ['Idle memory: best Horizon / Drover', $best('idle_memory', '/^Horizon/') / $ours('idle_memory'), 25, INF],
            ['Deploy: best polling peer / Drover', $best('deploy', $polling) / $ours('deploy'), 30, INF],
            ['The same, best peer with `block_for`', $best('deploy', '/block_for/') / $ours('deploy'), 30, INF],
            ['Empty jobs: Drover / bare worker', $ours('throughput') / $best('throughput', '/^Bare/'), 0.95, INF],
            ['Changes per job: Drover / bare worker', round($ours('writes') / $best('writes', '/^Bare/'), 2), 0, 1],
            ['Idle CPU: best Horizon / Drover', $best('idle_cpu', '/^Horizon/') / $ours('idle_cpu'), 10, INF],
            ['An outage: jobs that failed', $ours('outage_failed'), 0, 40],
            ['A rate: share of it that is used, %', $ours('throttled_rate'), 95, INF],
            ['A bad release: jobs that failed', $ours('release_failed'), 0, 10],
            ['Behind 100,000 held jobs: longest wait, ms', $ours('others_wait'), 0, 1000],
        ];
        $measured = array_filter($ratios, static fn (array $row): bool => !is_nan($row[1]));
        foreach ($measured as [$title, $ratio, $min, $max]) {
            $verdict = $ratio >= $min && $ratio <= $max ? 'met' : '**missed**';
            printf("| %s | %s | %s | %s |\n", $title, self::format($ratio), $min > 0 ? "≥ $min" : "≤ $max", $verdict);
        }
    }

    public function chart(): string
    {
        $svg = '';
        foreach (['latency', 'deploy', 'busy_memory', 'idle_memory'] as $panel => $measure) {
            [$left, $y] = [20 + 430 * ($panel % 2), 30 + 205 * intdiv($panel, 2)];
            $title = self::MEASURES[$measure];
            $svg .= "<text x='$left' y='$y' font-weight='bold' font-size='14'>$title</text>\n";
            $medians = $this->medians($measure, '/^(?!Bare)/');
            foreach ($medians as $name => $figure) {
                $y += 23;
                $width = max(1, round(200 * $figure / max($medians)));
                $colour = str_starts_with($name, 'Drover') ? '#0b7a55' : '#a7b0ba';
                [$bar, $top, $label] = [$left + 150, $y - 12, $left + 156 + $width];
                $text = self::format($figure);
                $svg .= "<text x='$left' y='$y'>$name</text><text x='$label' y='$y'>$text</text>"
                    . "<rect x='$bar' y='$top' width='$width' height='16' fill='$colour'/>\n";
            }
        }

        return "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 880 375'"
            . " font-family='sans-serif' font-size='12'>\n"
            . "<title>Drover beside Supervisor and Horizon; shorter is better</title>\n"
            . "<rect width='880' height='375' rx='8' fill='white'/>\n$svg</svg>\n";
    }
}
