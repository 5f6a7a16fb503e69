<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Contracts\Queue\Job;

/**
 * A worker's side of holds. While anything is held, it asks the master before each pop, and the permit says which
 * queues to skip and which held job it may take. Any other job of a held class is set aside.
 */
final class Permits
{
    public bool $jobWasHeld = false;
    /** Set when a pop has set jobs aside and found none to run. The next permit may be for one of those. */
    public bool $mustAskAgain = false;

    /** @var array<string, mixed> */
    private array $rules = ['classes' => [], 'asks' => false, 'asks_after_failure' => false];
    /** @var array<string, mixed>|null Null for a pop that needs none. */
    private ?array $permit = null;

    public function __construct(private Channel $channel, private Driver $driver, public bool $holdsClasses)
    {
    }

    /** @param array<string, mixed> $order */
    public function setRules(array $order): void
    {
        $this->rules = $order;
    }

    /** Call before each round of pops. It waits for the master's answer, if the rules call for one. */
    public function ask(bool $lastJobFailed): void
    {
        $this->permit = null;
        $this->mustAskAgain = false;
        if (!$this->rules['asks'] && !($lastJobFailed && $this->rules['asks_after_failure'])) {
            return;
        }
        $this->channel->write("{\"type\":\"ask\"}\n");
        $answer = $this->channel->receiveOneOf(['holds', 'permit']);
        while ($answer !== null && $answer['type'] === 'holds') {
            $this->setRules($answer);
            $answer = $this->channel->receiveOneOf(['holds', 'permit']);
        }
        // Without a master the worker is about to leave.
        $this->permit = $answer ?? ['skipped' => ['*']];
    }

    public function pop(callable $laravelPop, string $queue, int $index): ?Job
    {
        $this->jobWasHeld = false;
        if ($this->permit === null) {
            return $this->driver->pop($laravelPop, $queue, $index);
        }
        // A later queue must not go ahead of the jobs that an earlier one has just set aside.
        if ($this->mustAskAgain || array_intersect([$queue, '*'], $this->permit['skipped']) !== []) {
            return null;
        }
        if (!$this->holdsClasses || $this->rules['classes'] === []) {
            return $this->driver->pop($laravelPop, $queue, $index);
        }

        $take = ($this->permit['take']['queue'] ?? null) === $queue ? $this->permit['take'] : null;
        $pop = $this->driver->popPastHeldJobs($queue, $this->rules, $take);
        foreach ($pop->reports as $report) {
            $this->channel->send(['type' => 'held', 'queue' => $queue] + $report);
        }
        $this->jobWasHeld = $pop->jobWasHeld;
        $this->mustAskAgain = $pop->job === null && $pop->isWorthRepeating();

        return $pop->job;
    }
}
