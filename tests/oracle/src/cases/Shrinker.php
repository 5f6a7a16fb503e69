<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Takes parts away from a failed case for as long as it fails in the same way. */
final class Shrinker
{
    /** @var array<string, true> the cuts that made the case pass */
    private array $needed = [];

    private function __construct(private Options $options, private string $job, private string $complaint)
    {
    }

    /** Returns the verdict on the smallest case that was found in time. */
    public static function shrink(Verdict $verdict, Options $options): Verdict
    {
        $job = (string) array_key_first($verdict->complaints);
        $shrinker = new self($options, $job, $verdict->complaints[$job]);
        $deadline = time() + $options->shrink;
        $case = $verdict->case;
        while (time() < $deadline && $cuts = array_diff_key($shrinker->cuts($case), $shrinker->needed)) {
            $case = $shrinker->tryCuts($case, array_slice($cuts, 0, $options->parallel));
        }
        // Each step ran once, so luck may have let one through.
        $smallest = $case === $verdict->case ? $verdict : new Verdict($case, $options);

        return $smallest->complaints === [] ? $verdict : $smallest;
    }

    /** @param array<string, list<list<int|string>>> $cuts */
    private function tryCuts(Scenario $case, array $cuts): Scenario
    {
        $tasks = array_map(fn (array $paths) => fn (): bool => $this->fails(self::without($case, $paths)), $cuts);
        $harmless = [];
        foreach (Parallel::run($tasks, count($tasks)) as $name => $fails) {
            if ($fails === true) {
                $harmless[$name] = $cuts[$name];
            } else {
                $this->needed[$name] = true;
            }
        }
        $harmless = array_values(array_intersect_key($cuts, $harmless));
        if ($harmless === []) {
            return $case;
        }
        $withoutAll = self::without($case, array_merge(...$harmless));

        return count($harmless) > 1 && $this->fails($withoutAll) ? $withoutAll : self::without($case, $harmless[0]);
    }

    private function fails(Scenario $case): bool
    {
        return in_array($this->complaint, (new Trial($case, $this->options))->complaints(), true);
    }

    /** @return array<string, list<list<int|string>>> the paths that each cut removes, largest first */
    private function cuts(Scenario $case): array
    {
        $rounds = [];
        $jobs = [];
        $keys = [];
        foreach ($case->data['rounds'] as $index => $round) {
            $first = array_key_first($round['jobs']);
            $others = array_filter(array_keys($round['jobs']), fn (string $name): bool => !$this->isBlamed($name));
            if (count($others) === count($round['jobs'])) {
                $rounds["round of $first"] = [['rounds', $index]];
            }
            foreach ($round['jobs'] as $name => $job) {
                $jobs += in_array($name, $others, true) ? [$name => [['rounds', $index, 'jobs', $name]]] : [];
                foreach (array_keys($job) as $key) {
                    $keys["$key of $name"] = [['rounds', $index, 'jobs', $name, $key]];
                }
            }
            foreach (array_diff(array_keys($round), ['jobs']) as $key) {
                $keys["$key of the round of $first"] = [['rounds', $index, $key]];
            }
        }
        $settings = [];
        foreach (array_keys($case->data['settings']) as $key) {
            $settings["setting $key"] = [['settings', $key]];
        }
        $wholesale = [
            'other jobs' => array_merge(...array_values($jobs)),
            'settings' => array_merge(...array_values($settings)),
        ];

        return array_filter($wholesale) + $rounds + $jobs + $keys + $settings;
    }

    private function isBlamed(string $name): bool
    {
        return $this->job === $name || $this->job === "batch-of-$name";
    }

    /** @param list<list<int|string>> $paths */
    private static function without(Scenario $case, array $paths): Scenario
    {
        $data = array_reduce($paths, self::remove(...), $case->data);
        $data['rounds'] = array_filter($data['rounds'], static fn (array $round): bool => $round['jobs'] !== []);

        return new Scenario($data);
    }

    /**
     * @param array<mixed> $data
     * @param list<int|string> $path
     * @return array<mixed>
     */
    private static function remove(array $data, array $path): array
    {
        $key = array_shift($path);
        if ($path === []) {
            unset($data[$key]);
        } elseif (isset($data[$key])) {
            $data[$key] = self::remove($data[$key], $path);
        }

        return $data;
    }
}
