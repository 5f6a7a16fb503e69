<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Says where Drover did worse. It is pure. */
final class Comparison
{
    /**
     * @param array<string, Fate> $stock
     * @param array<string, Fate> $drover
     * @return array<string, string> a complaint for each job that fared worse
     */
    public static function complaints(array $stock, array $drover): array
    {
        $complaints = [];
        foreach ($stock as $name => $fate) {
            $complaints[$name] = self::complaint($fate, $drover[$name] ?? new Fate('vanished'));
        }

        return array_filter($complaints);
    }

    /**
     * The complaints that two runs of Drover earn against every run of the stock worker.
     *
     * @param non-empty-list<array<string, Fate>> $stockRuns
     * @param list<array<string, Fate>> $droverRuns
     * @return array<string, string>
     */
    public static function confirmed(array $stockRuns, array $droverRuns): array
    {
        $seen = [];
        $confirmed = [];
        foreach ($droverRuns as $drover) {
            $againstEach = array_map(static fn (array $stock): array => self::complaints($stock, $drover), $stockRuns);
            $againstAll = array_intersect_key(...$againstEach);
            // Which job a fault hits may differ from run to run.
            $confirmed += array_intersect($seen, $againstAll);
            $seen += $againstAll;
        }

        return $confirmed;
    }

    private static function complaint(Fate $stock, Fate $drover): ?string
    {
        return match (true) {
            $stock->end === 'refused' || $drover->end === 'refused' => null,
            $drover->rank() < $stock->rank() => $drover->end === 'vanished' ? 'unaccounted for' : 'a worse end',
            $drover->wrongValues !== [] && $stock->wrongValues === [] && $stock->runs > 0 => 'a wrong value',
            // A better end may take the run that the stock worker never gave it.
            $drover->rank() > $stock->rank() => null,
            $drover->runs > max(1, $stock->runs) => 'more runs',
            $drover->end === 'failed' && $stock->wasTold && !$drover->wasTold => 'failed() did not finish',
            default => null,
        };
    }
}
