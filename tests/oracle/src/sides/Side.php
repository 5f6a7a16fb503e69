<?php

declare(strict_types=1);

namespace Drover\Oracle;

use App\Ledger;
use Closure;
use RuntimeException;

/** Plays a case under one manager, on servers of its own. */
final class Side
{
    /** Beyond `retry_after`: a slow failed(), a back-off, or Drover putting back a job whose class is missing. */
    private const PATIENCE = 18;
    private const LONGEST_ROUND = 600;

    private RedisServer $redis;
    private Database $database;
    private WebTier $web;
    private Ledger $ledger;
    private Events $events;

    public function __construct(private Scenario $case, Site $site, private Manager $manager)
    {
        $this->redis = new RedisServer($site);
        $this->database = new Database($site, $case->settings()['database']);
        $holdsPops = in_array('redis-frozen-at-pop', array_column($case->rounds(), 'event'), true);
        $site->configure($case->settings(), $this->redis->port->number, $this->database, $holdsPops);
        $this->web = new WebTier($site);
        $this->ledger = $this->web->ledger;
        $this->events = new Events($site, $this->redis, $manager, $this->web);
    }

    /** @return array<string, Fate> */
    public function play(): array
    {
        $this->manager->start();
        $hasBooted = fn (): bool => count($this->ledger->find('idle')) >= $this->manager->idleWorkers();
        Wait::for('workers', fn (): bool => $hasBooted() || !$this->manager->isRunning());
        foreach ($this->case->rounds() as $round) {
            $this->playRound($round);
        }
        if (!$this->manager->isRunning()) {
            throw new RuntimeException('the manager has died');
        }
        // First, so that what a worker has not committed is not counted.
        $this->manager->end();

        return Accounts::fates($this->case, $this->web);
    }

    /** @param array<string, mixed> $round */
    private function playRound(array $round): void
    {
        $later = array_filter($round['jobs'], static fn (array $job): bool => $job['during']);
        if ($round['event'] === 'redis-frozen-at-pop') {
            $this->ledger->note('hold pops', value: $round['name']);
        }
        $first = array_diff_key($round['jobs'], $later);
        $this->manager->duringPause(fn () => $this->web->dispatch($first, $round['as']));

        $this->awaitHolds($round);
        $this->events->strike($round);
        $this->ledger->note('struck', $round['name'], $round['event']);
        $this->web->dispatch($later, $round['as']);
        usleep($round['event'] === 'none' ? 0 : $round['seconds'] * 1_000_000);
        $this->events->undo($round);
        $this->ledger->note('undone', $round['name']);

        $this->awaitRest(static fn (): bool => false);
    }

    /**
     * With no job to hold, an event strikes once the queue is at rest.
     *
     * @param array<string, mixed> $round
     */
    private function awaitHolds(array $round): void
    {
        if ($round['event'] === 'none') {
            return;
        }
        $held = fn (): int => count($this->ledger->find('held', $round['name']));
        $this->awaitRest(static fn (): bool => $held() > 0);
        $wanted = count(array_filter(array_column($round['jobs'], 'held')));
        // Bounded, since a worker may be missing and the first job's timeout is running.
        Wait::until(static fn (): bool => $held() === 0 || $held() >= $wanted, $this->case->settings()['sleep'] + 0.5);
    }

    /** Waits until all jobs have ended, or nothing more will happen, or the condition holds. */
    private function awaitRest(Closure $condition): void
    {
        $patience = $this->case->settings()['retry_after'] + self::PATIENCE;
        $began = microtime(true);
        $emptyLooks = 0;
        Wait::until(function () use ($condition, $patience, $began, &$emptyLooks): bool {
            $entries = $this->ledger->entries();
            $quiet = microtime(true) - max([$began, ...array_column($entries, 'at')]);
            // Several looks, since a job is out of the queue a moment before the ledger shows why.
            $emptyLooks = !self::isWorking($entries) && $this->web->isQueueEmpty() ? $emptyLooks + 1 : 0;

            return $condition() || $emptyLooks >= 5 || $quiet > $patience;
        }, self::LONGEST_ROUND);
    }

    /** @param list<array{pid: int, what: string}> $entries */
    private static function isWorking(array $entries): bool
    {
        foreach (array_column($entries, 'what', 'pid') as $pid => $last) {
            if ($last !== 'idle' && $pid !== getmypid() && Pid::birth($pid) !== '') {
                return true;
            }
        }

        return false;
    }
}
