<?php

declare(strict_types=1);

namespace Drover\Oracle;

use Random\Engine\Xoshiro256StarStar;
use Random\Randomizer;

/** Draws a case from a seed. It avoids what chance would decide under the stock worker too. */
final class Generator
{
    private Randomizer $random;
    /** @var array<string, mixed> */
    private array $settings;
    private int $jobs = 0;
    private bool $hasDeployed = false;
    private bool $maySpoil = false;

    /** @param bool $small without long waits and database servers */
    private function __construct(int $seed, private bool $small)
    {
        $this->random = new Randomizer(new Xoshiro256StarStar($seed));
    }

    public static function draw(int $seed, bool $small): Scenario
    {
        $generator = new self($seed, $small);
        $generator->drawSettings();
        $rounds = [];
        for ($left = $small ? 1 : $generator->pick([1, 1, 2, 2, 3]); $left > 0; $left--) {
            $generator->maySpoil = $left === 1 && $generator->chance(40) && !$small;
            $rounds[] = $generator->round();
        }
        $generator->settings['hold'] = $generator->sometimes(40, Vocabulary::SETTINGS['hold']);

        return new Scenario(['settings' => $generator->settings, 'rounds' => $rounds]);
    }

    private function drawSettings(): void
    {
        $settings = array_map($this->pick(...), array_diff_key(Vocabulary::SETTINGS, ['hold' => true]));
        $settings['driver'] = $this->sometimes(35, Vocabulary::SETTINGS['driver']);
        $settings['database'] = $this->sometimes($this->small ? 0 : 35, Vocabulary::SETTINGS['database']);
        $settings['from_zero'] = $this->chance(20);
        $settings['retry_after'] = $this->pick(!$this->small && $this->chance(6) ? [25, 45] : [5, 5, 8]);
        // A stock worker whose sleep reaches its timeout kills itself.
        $settings['timeout'] = $settings['sleep'] === 3 ? 60 : $settings['timeout'];
        $this->settings = $settings;
    }

    /** @return array<string, mixed> */
    private function round(): array
    {
        $event = $this->event();
        $round = ['event' => $event, 'as' => $this->sometimes(25, Vocabulary::ROUND['as'])];
        if (str_starts_with($event, 'deploy')) {
            $round['restart'] = $this->pick(Vocabulary::ROUND['restart']);
        } elseif (str_starts_with($event, 'redis') || $event === 'freeze-manager') {
            $round['seconds'] = $this->pick(!$this->small && $this->chance(15) ? [10, 36] : [1, 5]);
        }

        // Faults of the shared opcache, among others, need several jobs of a kind.
        $theme = $this->chance(30) ? ['work' => $this->pick(Vocabulary::JOB['work'])] : [];
        $theme += $this->chance(15) ? ['seconds' => 1] : [];
        $jobs = [];
        for ($count = $this->pick([1, 2, 3, 4, 4, 7, 12]); $count > 0; $count--) {
            $jobs['j' . ++$this->jobs] = $this->steady($theme + $this->job(), $jobs);
        }

        return $round + ['jobs' => $this->aim($round, $jobs)];
    }

    private function event(): string
    {
        $event = $this->chance(25) ? 'kill-worker' : $this->pick(Vocabulary::ROUND['event']);
        $isDeploy = str_starts_with($event, 'deploy');
        $missesQueue = str_starts_with($event, 'redis') && $this->settings['driver'] !== 'redis';
        if ($missesQueue || ($isDeploy && $this->hasDeployed)) {
            return $this->event();
        }
        $this->hasDeployed = $this->hasDeployed || $isDeploy;

        return $event;
    }

    /** @return array<string, mixed> */
    private function job(): array
    {
        $percents = [
            'class' => 15, 'work' => 40, 'guard' => 35, 'trouble' => 30, 'times' => 40, 'cargo' => 12, 'delay' => 10,
            'tries' => 60, 'backoff' => 20, 'fail_on_timeout' => 15, 'max_exceptions' => 10, 'retry_until' => 10,
            'failed_seconds' => 12, 'failed_throws' => 8, 'seconds' => 12,
        ];
        $job = [];
        foreach ($percents as $key => $percent) {
            $job[$key] = $this->sometimes($percent, Vocabulary::JOB[$key]);
        }

        return $job;
    }

    /**
     * Takes the luck out of a job.
     *
     * @param array<string, mixed> $job
     * @param array<string, array<string, mixed>> $others of its round
     * @return array<string, mixed>
     */
    private function steady(array $job, array $others): array
    {
        // These ruin a stock worker for every later job, which leaves little to compare.
        if (!$this->maySpoil) {
            $job['work'] = in_array($job['work'], ['open-transaction', 'close-stdout'], true) ? 'row' : $job['work'];
            $job['trouble'] = $job['trouble'] === 'throw-in-transaction' ? 'throw' : $job['trouble'];
        }
        if (in_array($job['trouble'], ['overrun', 'block'], true)) {
            $job['timeout'] = 2;
            $job['seconds'] = 0;
        }
        // How often it loses the race for the lock is chance, so that must cost it nothing.
        if ($job['guard'] === 'overlap-shared') {
            $job['retry_until'] = 'far';
            $job['seconds'] = min($job['seconds'], 1);
        }
        // Nothing else would end it.
        if ($job['retry_until'] === 'far') {
            $job['times'] = min($job['times'], 2);
            $job['class'] = $job['class'] === 'new' ? 'plain' : $job['class'];
            $job['seconds'] = min($job['seconds'], 1);
        }
        // The stock worker starts it again at `retry_after`, and that copy must not be spared the trouble.
        if ($job['seconds'] > 1) {
            $job['times'] = Vocabulary::ALWAYS;
        }
        // Whether a second one is dropped depends on how soon the first ends.
        if ($job['class'] === 'unique' && in_array('unique', array_column($others, 'class'), true)) {
            $job['class'] = 'plain';
        }

        return $job;
    }

    /**
     * Chooses the jobs that the event meets.
     *
     * @param array<string, mixed> $round
     * @param array<string, array<string, mixed>> $jobs
     * @return array<string, array<string, mixed>>
     */
    private function aim(array $round, array $jobs): array
    {
        $names = array_keys($jobs);
        $event = $round['event'];
        if (str_starts_with($event, 'deploy')) {
            foreach (array_slice($names, 1) as $name) {
                $jobs[$name]['during'] = $this->chance(75);
                $jobs[$name]['class'] = $jobs[$name]['during'] && $this->chance(70) ? 'new' : 'plain';
            }
            $jobs[$names[0]]['held'] = $this->pick([0, 1]);
        } elseif (str_ends_with($event, 'worker')) {
            $name = $this->pick($names);
            $jobs[$name]['guard'] = $this->sometimes(70, Vocabulary::JOB['guard']);
            $jobs[$name] = $this->steady($jobs[$name], []);
            $jobs[$name]['held'] = $jobs[$name]['trouble'] === 'none' ? 1 : $this->pick([1, 2]);
        } elseif ($event !== 'none' && $event !== 'redis-frozen-at-pop') {
            // With every worker held, the event finds each other job waiting, on both sides.
            foreach (array_slice($names, 0, $round['as'] === 'chain' ? 1 : $this->settings['workers']) as $name) {
                $guard = $jobs[$name]['guard'] === 'overlap-shared' ? 'overlap' : $jobs[$name]['guard'];
                $sure = ['held' => 1, 'delay' => 0, 'class' => 'plain', 'guard' => $guard, 'retry_until' => 'none'];
                $jobs[$name] = $sure + $jobs[$name];
            }
        }

        return $jobs;
    }

    /** @param list<mixed> $values The first, unless the chance comes up. */
    private function sometimes(int $percent, array $values): mixed
    {
        return $this->chance($percent) ? $this->pick(array_slice($values, 1)) : $values[0];
    }

    /** @param list<mixed> $values */
    private function pick(array $values): mixed
    {
        return $values[$this->random->getInt(0, count($values) - 1)];
    }

    private function chance(int $percent): bool
    {
        return $this->random->getInt(1, 100) <= $percent;
    }
}
