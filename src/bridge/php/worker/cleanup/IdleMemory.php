<?php

declare(strict_types=1);

namespace Drover\Bridge;

use FFI;
use Illuminate\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Throwable;

/**
 * Gives back to the system the memory that jobs have left, once the worker has been without a job for a while. PHP and
 * the C library keep what a job frees for later use. The master replaces a worker that still holds too much.
 */
final class IdleMemory
{
    private const IDLE_NANOSECONDS = 1_000_000_000;
    /** Less is not worth a collection, which is the only step that runs the app's code. */
    private const LEAST_GROWTH = 4 << 20;

    private int $atBoot;
    /** Null while no job has run since the last trim. */
    private int|float|null $dueAt = null;

    public function __construct(private Channel $channel, private Container $app, private bool $isEnabled)
    {
        $this->atBoot = self::privateMemory()['now'];
    }

    /**
     * Its peak is an estimate, since the kernel records that only together with the shared pages.
     *
     * @return array{now: int, peak: int} Both are 0 if they cannot be read.
     */
    public static function privateMemory(): array
    {
        $status = (string) @file_get_contents('/proc/self/status');
        $found = preg_match('/VmHWM:\s*(\d+).*VmRSS:\s*(\d+).*RssAnon:\s*(\d+)/s', $status, $match);
        [, $peak, $resident, $private] = $found ? array_map('intval', $match) : [0, 0, 0, 0];

        return ['now' => 1024 * $private, 'peak' => 1024 * ($private + $peak - $resident)];
    }

    public function jobEnded(): void
    {
        $this->dueAt = $this->isEnabled ? hrtime(true) + self::IDLE_NANOSECONDS : null;
    }

    /** Shortens a wait so that it ends when the trim is due. */
    public function limitWait(float $seconds): float
    {
        return $this->dueAt === null ? $seconds : min($seconds, max(0, $this->dueAt - hrtime(true)) / 1e9);
    }

    /** Returns whether it was due. */
    public function trimIfDue(): bool
    {
        // A wait is given in whole microseconds, and so may end a little early.
        if ($this->dueAt === null || hrtime(true) + 1000 < $this->dueAt) {
            return false;
        }
        $this->dueAt = null;
        if (self::privateMemory()['peak'] - $this->atBoot < self::LEAST_GROWTH) {
            return true;
        }
        $this->collectCycles();
        gc_mem_caches();
        ErrorGuard::run(static fn () => self::trimHeap(FFI::cdef('int malloc_trim(size_t keep);')));
        ['now' => $now, 'peak' => $peak] = self::privateMemory();
        $this->channel->send(['type' => 'trimmed', 'at_boot' => $this->atBoot, 'peak' => $peak, 'memory' => $now]);

        return true;
    }

    /** It runs destructors that PHP would otherwise run during some later job. */
    private function collectCycles(): void
    {
        try {
            if (gc_enabled()) {
                gc_collect_cycles();
            }
        } catch (Throwable $error) { // @phpstan-ignore catch.neverThrown (a destructor can throw)
            ErrorGuard::run(fn () => $this->app->make(ExceptionHandler::class)->report($error));
        }
    }

    /** It needs FFI and glibc. */
    private static function trimHeap(mixed $libc): void
    {
        $libc->malloc_trim(0);
    }
}
