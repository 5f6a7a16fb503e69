<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Prints the outcomes, and counts them as scripts/cases.sh does. */
final class Report
{
    /** @var array<string, int> */
    private array $outcomes = ['passed' => 0, 'failed' => 0];
    /** @var array<string, array<string, int>> */
    private array $totals = [];

    public function __construct(private Options $options)
    {
    }

    public function count(string $name, bool $passed, int $seconds, string $detail): void
    {
        $outcome = $passed ? 'passed' : 'failed';
        $this->outcomes[$outcome]++;
        if ($results = getenv('DROVER_TEST_RESULTS')) {
            file_put_contents($results, "$outcome\n", FILE_APPEND);
        }
        printf("%-7s %3ds  oracle: %s\n", $outcome, $seconds, $name);
        if ($detail !== '') {
            echo "    $detail\n";
        }
    }

    public function add(string $name, Verdict $verdict): void
    {
        $isWorse = $verdict->complaints !== [];
        $isExpected = $this->options->expectsFaults;
        $this->count($name, $isWorse === $isExpected, $verdict->seconds, $isExpected && !$isWorse ? 'no fault' : '');
        if ($verdict->first->complaints() !== []) {
            echo $isWorse ? '' : "    Worse once, but further runs did not confirm it:\n";
            $this->explain($name, $verdict);
        }
        $this->tally('cases by driver', $verdict->case->settings()['driver']);
        $this->tally('cases by database', $verdict->case->settings()['database']);
        $this->tally('cases by client', $verdict->case->settings()['client']);
        array_map(fn (Fate $fate) => $this->tally('jobs under stock', $fate->end), $verdict->first->stock);
        array_map(fn (Fate $fate) => $this->tally('jobs under Drover', $fate->end), $verdict->first->drover);
    }

    public function explain(string $name, Verdict $verdict): void
    {
        $trial = $verdict->evidence;
        foreach ($trial->complaints() as $job => $complaint) {
            $drover = $trial->drover[$job] ?? 'not dispatched';
            echo "    $job: $complaint. Stock: {$trial->stock[$job]}. Drover: $drover.\n";
        }
        if ($this->options->expectsFaults) {
            return;
        }
        $directory = "{$this->options->logs}/$name";
        is_dir($directory) || mkdir($directory, recursive: true);
        array_map(unlink(...), glob("$directory/*") ?: []);
        foreach ($trial->logs as $file => $text) {
            file_put_contents("$directory/$file", $text);
        }
        echo "    Logs: $directory\n";
        echo "    scripts/oracle --case '{$verdict->case->json()}'\n";
    }

    /** Prints the totals, and returns whether nothing failed. */
    public function finish(): bool
    {
        foreach ($this->totals as $title => $counts) {
            arsort($counts);
            $parts = array_map(static fn (string $key): string => "$counts[$key] $key", array_keys($counts));
            echo ucfirst($title), ': ', implode(', ', $parts), "\n";
        }
        echo "{$this->outcomes['passed']} passed, {$this->outcomes['failed']} failed\n";

        return $this->outcomes['failed'] === 0;
    }

    private function tally(string $title, string $key): void
    {
        $this->totals[$title][$key] = ($this->totals[$title][$key] ?? 0) + 1;
    }
}
