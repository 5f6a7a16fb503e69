<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Events\Dispatcher;

/**
 * Laravel's worker is started with placeholders for the options that the gate applies itself. This class replaces them
 * in the worker's events, so that the app's listeners see the real queues, options and reason for a stop.
 */
final class WorkerEvents
{
    private const EVENTS = [
        'WorkerStarting', 'Looping', 'JobPopping', 'WorkerIdle', 'WorkerStopping', 'WorkerInterrupted', 'WorkerPausing',
        'WorkerResuming',
    ];
    private const STOP_REASONS = [
        'deploy' => 'restart_signal',
        'reload' => 'restart_signal',
        'max_jobs' => 'max_jobs',
        'max_time' => 'max_time',
        'memory' => 'memory',
        'idle_memory' => 'empty',
        'surplus' => 'empty',
    ];

    /** Null until the worker is first admitted. */
    public ?string $queues = null;
    /** The reason that the master gave when it told the worker to leave. */
    public string $reason = '';
    /** @var array<string, int|float|bool> */
    private array $values = [];
    private ?object $workerOptions = null;

    /** @param array<string, float> $settings */
    public function __construct(array $settings)
    {
        foreach (['sleep', 'rest'] as $name) {
            $this->values[$name] = fmod($settings[$name], 1) > 0 ? $settings[$name] : (int) $settings[$name];
        }
        $this->values['force'] = (bool) $settings['force'];
        $this->setLimits($settings);
    }

    /** @param array<string, mixed> $limits */
    public function setLimits(array $limits): void
    {
        $this->values['memory'] = (int) (($limits['memory'] ?? 0) / (1 << 20));
        $this->values['maxJobs'] = (int) ($limits['max_jobs'] ?? 0);
        $this->values['maxTime'] = (int) ($limits['max_time'] ?? 0);
    }

    public function listen(Dispatcher $events): void
    {
        $names = array_map(static fn (string $name): string => "Illuminate\\Queue\\Events\\$name", self::EVENTS);
        $events->listen($names, ErrorGuard::listener(fn (object $event) => $this->replacePlaceholders($event)));
    }

    private function replacePlaceholders(mixed $event): void
    {
        // Only the first options that are seen belong to this worker. Any others belong to a worker that a job runs
        // itself, and hold no placeholders.
        $this->workerOptions ??= $event->workerOptions ?? null;
        if (isset($event->workerOptions) && $event->workerOptions === $this->workerOptions) {
            $event->workerOptions = $this->withRealValues($this->workerOptions);
        }
        if ($this->queues !== null && property_exists($event, 'queue')) {
            $event->queue = $this->queues;
        }
        if (isset($event->reason, self::STOP_REASONS[$this->reason])) {
            $event->reason = $event->reason::from(self::STOP_REASONS[$this->reason]);
        }
    }

    private function withRealValues(mixed $options): object
    {
        $shown = clone $options;
        foreach ($this->values as $name => $value) {
            $shown->$name = $value;
        }
        // A listener's change to these must still reach the worker.
        foreach (['timeout', 'maxTries', 'backoff'] as $name) {
            $shown->$name = &$options->$name;
        }

        return $shown;
    }
}
