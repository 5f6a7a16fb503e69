<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Medians over the rounds, as Markdown tables and as a chart. */
final class Report
{
    public const MEASURES = [
        'latency Redis' => 'Dispatch to start, idle pool, ms',
        'latency Redis with TLS' => 'The same with TLS, ms',
        'latency MariaDB' => 'The same on MariaDB, ms',
        'zero' => 'Dispatch to start from zero workers, ms',
        'boot' => 'One plain boot, ms',
        'burst' => '1,000 jobs of 200 ms, cap 32, s',
        'busy_memory' => 'Memory with 32 workers, MB',
        'idle_memory' => 'Memory, three queues, long idle, MB',
        'deploy' => 'Worst wait during a deploy, ms',
        'before_heavy' => 'Memory of 8 idle workers, MB',
        'after_heavy' => 'The same, 8 s after heavy jobs, MB',
        'probe_memory SQLite' => 'Memory beside the master at zero workers, on SQLite, MB',
        'probe_memory MariaDB' => 'The same on MariaDB, MB',
        'probe_memory PostgreSQL' => 'The same on PostgreSQL, MB',
        'idle_commands' => 'Commands a second to an idle Redis with TLS, one worker',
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
    private const CHARTED = ['latency Redis', 'deploy', 'busy_memory', 'idle_memory'];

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

    /** @return list<float> One for each round. */
    public function samples(string $measure, string $contender): array
    {
        return $this->samples[$measure][$contender] ?? [];
    }

    /** @return array<string, float> By contender. */
    public function medians(string $measure, string $pattern = '//'): array
    {
        $matches = static fn (string $name): bool => (bool) preg_match($pattern, $name);
        $samples = array_filter($this->samples[$measure] ?? [], $matches, ARRAY_FILTER_USE_KEY);

        return array_map([self::class, 'median'], $samples);
    }

    public static function format(float $figure): string
    {
        return number_format($figure, $figure >= 100 ? 0 : ($figure >= 10 ? 1 : 2));
    }

    public function print(): void
    {
        $measures = array_intersect_key(self::MEASURES, $this->samples);
        $hasRun = array_merge(...array_values($this->samples));
        $contenders = array_keys(array_intersect_key(Schedule::CONTENDERS, $hasRun));
        echo "\n| Measure | ", implode(' | ', $contenders), " |\n|", str_repeat('---|', count($contenders) + 1), "\n";
        foreach ($measures as $measure => $title) {
            $medians = array_map([self::class, 'format'], $this->medians($measure));
            $cells = array_map(static fn (string $name): string => $medians[$name] ?? '', $contenders);
            echo "| $title | ", implode(' | ', $cells), " |\n";
        }
    }

    public function canDrawChart(): bool
    {
        return array_diff(self::CHARTED, array_keys($this->samples)) === [];
    }

    public function chart(): string
    {
        $svg = '';
        foreach (self::CHARTED as $panel => $measure) {
            [$left, $y] = [20 + 430 * ($panel % 2), 30 + 228 * intdiv($panel, 2)];
            $title = self::MEASURES[$measure];
            $svg .= "<text x='$left' y='$y' font-weight='bold' font-size='14'>$title</text>\n";
            $medians = $this->medians($measure, '/^(?!Drover,)/');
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

        return "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 880 370'"
            . " font-family='sans-serif' font-size='12'>\n"
            . "<title>Drover beside Supervisor and Horizon; shorter is better</title>\n"
            . "<rect width='880' height='370' rx='8' fill='white'/>\n$svg</svg>\n";
    }
}
