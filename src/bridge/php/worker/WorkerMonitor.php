<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Cache\Repository;
use Illuminate\Queue\Worker;
use Throwable;

/**
 * Watches a worker's memory and CPU time, the `queue:restart` stamp and the shared opcache between jobs. Each reading
 * costs a system call or a query, so they are throttled.
 */
final class WorkerMonitor
{
    private Throttle $checks;
    private Throttle $memoryReadings;
    private Throttle $cpuReadings;
    private int $resident = 0;
    private float $cpuSeconds = 0;
    private string $restartStamp = '';

    public function __construct(
        private Channel $channel,
        private Repository $cache,
        private Worker $worker,
        private bool $sharesOpcache,
    ) {
        $this->checks = new Throttle(milliseconds: 250);
        $this->memoryReadings = new Throttle(milliseconds: 20);
        $this->cpuReadings = new Throttle(milliseconds: 20);
    }

    /** PHP's heap or, if larger, the private resident memory, which includes what C libraries hold. */
    public function memory(): int
    {
        if ($this->memoryReadings->isDue()) {
            $this->resident = IdleMemory::privateMemory()['now'];
        }

        return max(memory_get_usage(true), $this->resident);
    }

    /** What this process has used so far. */
    public function cpuSeconds(): float
    {
        $usage = $this->cpuReadings->isDue() && function_exists('getrusage') ? getrusage() : false;
        if ($usage !== false) {
            $microseconds = $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
            $this->cpuSeconds = $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] + $microseconds / 1e6;
        }

        return $this->cpuSeconds;
    }

    /** The time of the last `queue:restart`. Throws if the cache is unreachable, as the stock worker does. */
    public function readRestartStamp(): string
    {
        $isRestartable = ProtectedAccess::getStatic($this->worker, 'restartable') ?? true;
        $this->restartStamp = $isRestartable ? (string) $this->cache->get(CacheWithoutRestartSignal::STAMP) : '';

        return $this->restartStamp;
    }

    /** Tells the master of a new restart stamp, and of an opcache that is full or has been reset. */
    public function check(): void
    {
        if ($this->checks->isDue()) {
            $this->checkRestartStamp();
            $this->checkOpcache();
        }
    }

    private function checkRestartStamp(): void
    {
        $previous = $this->restartStamp;
        try {
            $current = $this->readRestartStamp();
            if ($current !== $previous) {
                $this->channel->sendText('stamp', $current);
            }
        } catch (Throwable) {
            // The cache is down. A stamp does not expire, so it is seen once the cache is back.
        }
    }

    private function checkOpcache(): void
    {
        $status = $this->sharesOpcache ? @opcache_get_status(false) : false;
        if (!is_array($status)) {
            return;
        }
        // PHP sets cache_full only when 64 KB are left, though larger files stop fitting before that.
        $isNearlyFull = $status['memory_usage']['free_memory'] < 1 << 20;
        if ($status['restart_pending'] || $status['cache_full'] || $isNearlyFull) {
            $this->sharesOpcache = false;
            $wasReset = $status['restart_pending'] && !$status['cache_full'];
            $this->channel->sendText('opcache', $wasReset ? 'reset' : 'full');
        }
    }
}
