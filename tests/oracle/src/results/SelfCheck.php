<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Checks the comparison on made-up fates, since one that never complains would pass everything. */
final class SelfCheck
{
    /** @return list<string> the checks that do not hold */
    public static function failures(): array
    {
        $once = new Fate('completed', 1);
        $twice = new Fate('completed', 2);
        $wrong = new Fate('completed', 1, ['other']);
        $failed = new Fate('failed', 1);
        $told = new Fate('failed', 1, [], true);
        $queued = new Fate('queued');
        $gone = new Fate('vanished');

        $holds = [
            'the same fate' => self::complaint($twice, $twice) === null,
            'fewer runs' => self::complaint($twice, $once) === null,
            'a better end' => self::complaint($failed, $twice) === null,
            'lost by both' => self::complaint($gone, $gone) === null,
            'wrong on both' => self::complaint($wrong, $wrong) === null,
            'never queued' => self::complaint($once, new Fate('refused')) === null,
            'failed' => self::complaint($once, $failed) === 'a worse end',
            'left waiting' => self::complaint($failed, $queued) === 'a worse end',
            'lost' => self::complaint($queued, $gone) === 'unaccounted for',
            'not in the ledger' => Comparison::complaints(['j' => $once], []) === ['j' => 'unaccounted for'],
            'repeated' => self::complaint($once, $twice) === 'more runs',
            'wrong' => self::complaint($once, $wrong) === 'a wrong value',
            'not told' => self::complaint($told, $failed) === 'failed() did not finish',
            'worse twice' => self::isConfirmed([$once, $once, $once], [$failed, $once, $failed]),
            'worse once' => !self::isConfirmed([$once, $once, $once], [$failed, $once, $once]),
            'a lucky stock worker' => !self::isConfirmed([$once, $once, $failed], [$failed, $failed, $failed]),
            'a seed replays' => Generator::draw(1, false)->json() === Generator::draw(1, false)->json(),
            'seeds differ' => Generator::draw(1, false)->json() !== Generator::draw(2, false)->json(),
        ];

        return array_keys($holds, false, true);
    }

    private static function complaint(Fate $stock, Fate $drover): ?string
    {
        return Comparison::complaints(['j' => $stock], ['j' => $drover])['j'] ?? null;
    }

    /**
     * @param non-empty-list<Fate> $stock
     * @param list<Fate> $drover
     */
    private static function isConfirmed(array $stock, array $drover): bool
    {
        $run = static fn (Fate $fate): array => ['j' => $fate];

        return Comparison::confirmed(array_map($run, $stock), array_map($run, $drover)) !== [];
    }
}
