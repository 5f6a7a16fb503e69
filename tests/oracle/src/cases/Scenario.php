<?php

declare(strict_types=1);

namespace Drover\Oracle;

use InvalidArgumentException;

/** A case: settings, and rounds that each have jobs by name and at most one event. */
final class Scenario
{
    /** @var array{settings: array<string, mixed>, rounds: list<array<string, mixed>>} without defaults */
    public readonly array $data;

    public function __construct(mixed $data)
    {
        if (!is_array($data['rounds'] ?? null) || !is_array($data['settings'] ?? [])) {
            throw new InvalidArgumentException('a case is a name, or JSON with `settings` and `rounds`');
        }
        $this->data = [
            'settings' => Vocabulary::reduce(Vocabulary::SETTINGS, $data['settings'] ?? []),
            'rounds' => array_map(self::reduceRound(...), array_values($data['rounds'])),
        ];
        if ($this->names() === [] || $this->names() !== array_unique($this->names())) {
            throw new InvalidArgumentException('a case needs jobs, each with a name of its own');
        }
    }

    /** @return array<string, mixed> */
    public function settings(): array
    {
        $settings = Vocabulary::complete(Vocabulary::SETTINGS, $this->data['settings']);
        // The PHP that is fetched for Laravel 13 has no phpredis.
        $settings['client'] = extension_loaded('redis') ? $settings['client'] : 'predis';

        return $settings;
    }

    /** @return list<array<string, mixed>> with every key, and with `name` on each round and job */
    public function rounds(): array
    {
        $rounds = [];
        foreach ($this->data['rounds'] as $index => $round) {
            $round = Vocabulary::complete(Vocabulary::ROUND, $round) + ['name' => "round-$index"];
            foreach ($round['jobs'] as $name => $job) {
                $job += ['name' => $name, 'round' => $round['name']];
                $round['jobs'][$name] = Vocabulary::complete(Vocabulary::JOB, $job);
            }
            $rounds[] = $round;
        }

        return $rounds;
    }

    /** @return list<string> */
    public function names(): array
    {
        return array_merge(...array_map(array_keys(...), array_column($this->data['rounds'], 'jobs')));
    }

    public function json(): string
    {
        return str_replace('[]', '{}', (string) json_encode($this->data));
    }

    /** @return array<string, mixed> */
    private static function reduceRound(mixed $round): array
    {
        if (!is_array($round['jobs'] ?? null)) {
            throw new InvalidArgumentException('each round needs `jobs`');
        }
        $jobs = [];
        foreach ($round['jobs'] as $name => $job) {
            if (!preg_match('/^[a-z][a-z0-9]*$/D', (string) $name) || !is_array($job)) {
                throw new InvalidArgumentException('`jobs` maps names, of small letters and digits, to objects');
            }
            $jobs[$name] = Vocabulary::reduce(Vocabulary::JOB, $job);
        }
        unset($round['jobs']);

        return Vocabulary::reduce(Vocabulary::ROUND, $round) + ['jobs' => $jobs];
    }
}
