<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** What scripts/oracle has passed on. */
final class Options
{
    public readonly string $app;
    public readonly string $stage;
    public readonly string $logs;
    public readonly bool $expectsFaults;
    public readonly int $parallel;
    public readonly int $shrink;
    /** @var array<string, mixed> */
    private array $given;

    public function __construct()
    {
        $valued = ['app:', 'stage:', 'logs:', 'seed:', 'cases:', 'case:', 'parallel:', 'shrink:'];
        $given = getopt('', [...$valued, 'short', 'expect-faults']) ?: [];
        // Of an option that is given twice, the last counts.
        $this->given = array_map(static fn (mixed $value): mixed => is_array($value) ? end($value) : $value, $given);
        $this->app = $this->given['app'];
        $this->stage = $this->given['stage'];
        $this->logs = $this->given['logs'];
        $this->expectsFaults = isset($this->given['expect-faults']);
        $this->parallel = max(1, (int) ($this->given['parallel'] ?? 7));
        $this->shrink = (int) ($this->given['shrink'] ?? 120);
    }

    /** @return array<string, Scenario> by name */
    public function cases(): array
    {
        if (isset($this->given['case'])) {
            return self::named($this->given['case']);
        }
        $isShort = isset($this->given['short']);
        $cases = Regressions::short() + ($isShort ? [] : Regressions::fullSize());
        $cases += $this->expectsFaults ? [] : HoldCases::all();
        $seed = (int) ($this->given['seed'] ?? ($isShort ? 1 : random_int(1, 999_999_999)));
        $count = $this->expectsFaults ? 0 : (int) ($this->given['cases'] ?? ($isShort ? 4 : 200));
        for ($drawn = 0; $drawn < $count; $drawn++) {
            $cases += self::named(($isShort ? 'small-' : 'seed-') . ($seed + $drawn));
        }

        return $cases;
    }

    /** @return array<string, Scenario> */
    private static function named(string $name): array
    {
        if (preg_match('/^(seed|small)-(\d+)$/D', $name, $parts)) {
            return [$name => Generator::draw((int) $parts[2], $parts[1] === 'small')];
        }
        $fixed = Regressions::short() + Regressions::fullSize() + HoldCases::all();

        return isset($fixed[$name]) ? [$name => $fixed[$name]] : ['given' => new Scenario(json_decode($name, true))];
    }
}
