<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Events\Dispatcher;

/**
 * Reads maintenance mode and `queue:pause`. The stock worker does that before every pop. Here, jobs that follow each
 * other without a wait share one reading for a short time.
 */
final class Switches
{
    private const SHARED_FOR_NANOSECONDS = 20_000_000;
    /** A job that throws a switch itself must keep the very next job from starting. */
    private const EVENTS = [
        'Illuminate\Foundation\Events\MaintenanceModeEnabled',
        'Illuminate\Queue\Events\QueuePaused',
        'Illuminate\Queue\Events\QueueResumed',
        'Illuminate\Queue\Events\QueuesPaused',
        'Illuminate\Queue\Events\QueuesResumed',
    ];

    private ?bool $isDown = null;
    /** @var array<string, bool> By queue. */
    private array $isPaused = [];
    private int|float $expiresAt = 0;

    public function listen(Dispatcher $events): void
    {
        $events->listen(self::EVENTS, fn () => $this->forget());
    }

    /** Call after any wait, since a job that is dispatched after a pause must not start. */
    public function forget(): void
    {
        $this->expiresAt = 0;
    }

    public function isDown(callable $read): bool
    {
        $this->forgetIfOld();

        return $this->isDown ??= (bool) $read();
    }

    /**
     * @param list<string> $queues
     * @param Closure(list<string>): array<string> $read Picks the paused queues from a list.
     * @return list<string>
     */
    public function pausedAmong(array $queues, Closure $read): array
    {
        $this->forgetIfOld();
        $unknown = array_filter($queues, fn (string $queue): bool => !isset($this->isPaused[$queue]));
        if ($unknown !== []) {
            $this->isPaused += array_fill_keys($read(array_values($unknown)), true) + array_fill_keys($unknown, false);
        }

        return array_values(array_filter($queues, fn (string $queue): bool => $this->isPaused[$queue]));
    }

    private function forgetIfOld(): void
    {
        if (hrtime(true) >= $this->expiresAt) {
            $this->isDown = null;
            $this->isPaused = [];
            $this->expiresAt = hrtime(true) + self::SHARED_FOR_NANOSECONDS;
        }
    }
}
