<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** A case's outcome. A run in which Drover does worse is followed by up to two more, to tell a fault from luck. */
final class Verdict
{
    public readonly Trial $first;
    /** @var array<string, string> the confirmed ones, by job */
    public readonly array $complaints;
    /** The run that shows them. */
    public readonly Trial $evidence;
    public readonly int $seconds;

    public function __construct(public readonly Scenario $case, Options $options)
    {
        $began = time();
        $this->first = new Trial($case, $options);
        $trials = [$this->first];
        $complaints = [];
        while ($this->first->complaints() !== [] && $complaints === [] && count($trials) < 3) {
            $trials[] = new Trial($case, $options);
            $complaints = Comparison::confirmed(array_column($trials, 'stock'), array_column($trials, 'drover'));
        }
        $shows = static fn (Trial $trial): bool => array_intersect_key($trial->complaints(), $complaints) !== [];
        $this->complaints = $complaints;
        $this->evidence = current(array_filter($trials, $shows)) ?: $this->first;
        $this->seconds = time() - $began;
    }
}
