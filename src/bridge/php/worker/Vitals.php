<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Cache\Repository;
use Illuminate\Queue\Worker;
use Throwable;

/** What a worker watches between jobs. Each costs a system call or a query, so quick jobs share one look. */
final class Vitals
{
    private const CHECK_EVERY = 250_000_000;
    private const MEASURE_EVERY = 20_000_000;

    private int|float $checkedAt = 0;
    private int|float $measuredAt = 0;
    private int $resident = 0;
    private string $stamp = '';

    public function __construct(
        private Channel $channel,
        private Repository $cache,
        private Worker $worker,
        private bool $sharesOpcache,
    ) {
    }

    /** PHP's heap or, if larger, the private resident memory, which includes what C libraries hold. */
    public function memory(): int
    {
        if (hrtime(true) - $this->measuredAt > self::MEASURE_EVERY) {
            $this->measuredAt = hrtime(true);
            $found = preg_match('/RssAnon:\s*(\d+)/', (string) @file_get_contents('/proc/self/status'), $match);
            $this->resident = $found ? 1024 * (int) $match[1] : 0;
        }

        return max(memory_get_usage(true), $this->resident);
    }

    /** The time of the last `queue:restart`. Throws if the cache is unreachable, as the stock worker does. */
    public function stamp(): string
    {
        $heeded = Inside::getStatic($this->worker, 'restartable') ?? true;

        return $this->stamp = $heeded ? (string) $this->cache->get(StampHidingCache::STAMP) : '';
    }

    public function check(): void
    {
        if (hrtime(true) - $this->checkedAt < self::CHECK_EVERY) {
            return;
        }
        $this->checkedAt = hrtime(true);
        try {
            if ($this->stamp !== $this->stamp()) {
                $this->channel->tell('stamp', $this->stamp);
            }
        } catch (Throwable) {
            // The cache is down. A stamp keeps, so it is seen once the cache is back.
        }
        $status = $this->sharesOpcache ? @opcache_get_status(false) : false;
        if (!is_array($status)) {
            return;
        }
        // PHP calls it full only at its last 64 KB, though larger files stop fitting before that.
        if ($status['restart_pending'] || $status['cache_full'] || $status['memory_usage']['free_memory'] < 1 << 20) {
            $this->sharesOpcache = false;
            $this->channel->tell('opcache', $status['restart_pending'] && !$status['cache_full'] ? 'reset' : 'full');
        }
    }
}
