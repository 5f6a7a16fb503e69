<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Reads each job's fate from a side's ledger and stores. */
final class Accounts
{
    /** @return array<string, Fate> */
    public static function fates(Scenario $case, WebTier $web): array
    {
        $failed = $web->failed();
        $queued = $web->queued();
        $committed = $web->committed();
        $plans = array_merge(...array_column($case->rounds(), 'jobs'));

        $fates = [];
        foreach (self::byJob($web->ledger->entries()) as $name => $noted) {
            $end = match (true) {
                isset($noted['refused']) => 'refused',
                isset($noted['done']) => 'completed',
                in_array($name, $failed, true) => 'failed',
                in_array($name, $queued, true) => 'queued',
                default => 'vanished',
            };
            $values = $noted['effect'] ?? [];
            $wrong = array_values(array_diff($values, [$name]));
            $writesRow = in_array($plans[$name]['work'] ?? '', ['row', 'transaction'], true);
            if ($writesRow && $end === 'completed' && !in_array($name, $committed, true)) {
                $wrong[] = 'no committed row';
            }
            $fates[$name] = new Fate($end, count($values), $wrong, isset($noted['failed']));
        }

        return $fates;
    }

    /**
     * @param list<array{what: string, subject: string, value: string}> $entries
     * @return array<string, array<string, list<string>>> the values of each kind of entry
     */
    private static function byJob(array $entries): array
    {
        $subjects = [];
        foreach ($entries as ['what' => $what, 'subject' => $subject, 'value' => $value]) {
            $subjects[$subject][$what][] = $value;
        }

        $isJob = static fn (array $noted): bool => isset($noted['dispatched']) || isset($noted['refused']);

        return array_filter($subjects, $isJob);
    }
}
