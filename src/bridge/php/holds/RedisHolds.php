<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Queue\RedisQueue;

/**
 * Pops from Redis while classes are held. The master supplies the script, which takes the place of Laravel's own two.
 *
 * @phpstan-import-type Report from HeldPop
 * @phpstan-import-type Take from HeldPop
 */
final class RedisHolds
{
    /** @param Closure(string, list<string>, list<string|int>): mixed $runScript Takes a script, keys and arguments. */
    public function __construct(private RedisQueue $queue, private RedisPop $jobs, private Closure $runScript)
    {
    }

    /**
     * @param array<string, mixed> $rules
     * @param Take|null $take
     */
    public function pop(string $name, string $key, array $rules, ?array $take): HeldPop
    {
        $retryAfter = ProtectedAccess::get($this->queue, 'retryAfter');
        $now = $this->jobs->now();
        $values = ($this->runScript)($rules['redis_script'], [$key, "$key:delayed", "$key:reserved", "$key:notify"], [
            $now,
            $now + (int) $retryAfter,
            $retryAfter === null ? 0 : 1,
            (string) json_encode($rules['classes']),
            $take['group'] ?? '',
            $take['class'] ?? '',
            (int) ($take['untried'] ?? false),
        ]);

        [$payload, $reserved, $wasHeld, $hasMore] = $values;
        $pop = new HeldPop();
        $pop->job = $reserved === '' ? null : $this->jobs->makeJob($name, $payload, $reserved);
        $pop->jobWasHeld = $wasHeld === 1;
        $pop->hasMore = $hasMore === 1;
        foreach (array_chunk(array_slice($values, 4), 4) as $row) {
            $pop->reports[] = self::report($row) + ['set_aside' => $row[3]];
        }

        return $pop;
    }

    /**
     * @param list<mixed> $row A group's number, jobs and class, as the scripts give them.
     * @return Report
     */
    public static function report(array $row): array
    {
        return ['group' => $row[0], 'class' => $row[2], 'jobs' => $row[1], 'is_total' => true];
    }
}
