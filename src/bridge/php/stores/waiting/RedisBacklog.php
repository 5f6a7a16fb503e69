<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Throwable;

/** A queue's ready jobs are in its list. Its `:delayed` set has the delayed ones, those now due, and the held ones. */
final class RedisBacklog implements Backlog
{
    /** A move between two slots of a cluster that is cut short leaves its jobs delayed for this long. */
    private const PARKED_SECONDS = 300;

    /**
     * How far the list that is being read has moved towards its head, as far as is known. A job's position less this is
     * never below its index.
     */
    private int $shift = 0;

    public function __construct(private RedisDriver $driver, private string $place)
    {
    }

    public function place(): string
    {
        return $this->place;
    }

    public function queues(): array
    {
        $names = [];
        do {
            [$found, $isComplete] = $this->driver->findQueues(['*']);
            $names += array_combine($found, $found);
        } while (!$isComplete);

        return array_values($names);
    }

    public function isSameQueue(string $one, string $other): bool
    {
        return $this->driver->keyOf($one) === $this->driver->keyOf($other);
    }

    public function size(string $queue): int
    {
        return array_sum($this->sizes($queue));
    }

    /** @return array{int, int} Of the list, and of the set. */
    private function sizes(string $queue): array
    {
        return $this->driver->runScript(BacklogScripts::SIZES, array_slice($this->keysOf($queue), 0, 2), []);
    }

    public function chunks(string $queue, string $state, bool $toChange): iterable
    {
        if ($state === WaitingJob::DELAYED) {
            yield from $this->readSet($queue, (string) time(), INF);

            return;
        }
        $latest = $state === WaitingJob::READY ? time() + 1 : INF;
        $held = fn (): iterable => $this->readSet($queue, '-inf', 0);
        $ready = fn (): iterable => $this->readList($queue);
        $scheduled = fn (): iterable => $this->readSet($queue, '0', $latest);
        // Jobs pass from the set to the list as they come due, and from the list to the set as they are held.
        foreach ($toChange ? [$scheduled, $held, $ready, $held] : [$held, $ready, $scheduled] as $part) {
            yield from $part();
        }
    }

    /**
     * Each read also gives the first job of the next, which marks the place to go on from. It reads no more jobs than
     * the list had at first, so that it ends however fast the app pushes.
     *
     * @return iterable<array<int, WaitingJob>>
     */
    private function readList(string $queue): iterable
    {
        [$left] = $this->sizes($queue);
        $this->shift = 0;
        $next = '';
        $position = 0;
        while ($left > 0) {
            $read = fn (int $index): array
                => $this->driver->runScript(BacklogScripts::READ_LIST, [$this->driver->keyOf($queue)], [$next, $index]);
            [, $isEnd, $bodies] = $this->runAt($position, $read);
            $next = $isEnd ? '' : array_pop($bodies);
            $jobs = [];
            foreach (array_slice($bodies, 0, $left) as $body) {
                $job = new WaitingJob($this->driver->connection, $queue, $body, null);
                $job->position = $position;
                $position++;
                $jobs[] = $job;
            }
            $left = $isEnd ? 0 : $left - count($jobs);
            yield $jobs;
        }
    }

    /**
     * Runs a script until it has located the job at this position.
     *
     * @param Closure(int): list<mixed> $script
     * @return list<mixed>
     */
    private function runAt(int $position, Closure $script): array
    {
        do {
            $result = $script(max(0, $position - $this->shift));
            $this->shift = $position - $result[0];
        } while (count($result) === 1);

        return $result;
    }

    /** @return iterable<array<int, WaitingJob>> Those with a score from `$score` on, and below `$end`. */
    private function readSet(string $queue, string $score, float $end): iterable
    {
        [, $left] = $this->sizes($queue);
        $key = $this->keysOf($queue)[1];
        $next = '';
        while ($left > 0) {
            [$isEnd, $values] = $this->driver->runScript(BacklogScripts::READ_SET, [$key], [$next, $score]);
            $members = array_chunk($values, 2);
            [$next, $score] = $isEnd ? ['', ''] : (array) array_pop($members);
            $jobs = [];
            foreach (array_filter($members, static fn (array $member): bool => $member[1] < $end) as [$body, $due]) {
                $job = new WaitingJob($this->driver->connection, $queue, $body, $due < 0 ? null : (int) ceil(+$due));
                $job->isHeld = $due < 0;
                $jobs[] = $job;
            }
            $left = $isEnd || count($jobs) < count($members) ? 0 : $left - count($jobs);
            yield $jobs;
        }
    }

    public function remove(array $jobs): array
    {
        return $this->take($jobs, reset($jobs)->queue, static fn (): string => '');
    }

    public function makeReady(array $jobs): array
    {
        return $this->take($jobs, reset($jobs)->queue, static fn (): string => 'ready');
    }

    public function move(array $jobs, string $queue): array
    {
        if ($this->driver->isCluster()) {
            return $this->moveBetweenSlots($jobs, $queue);
        }
        try {
            return $this->take($jobs, $queue, Closure::fromCallable([self::class, 'destinationOf']));
        } catch (Throwable $error) {
            // A cluster may be behind what looks like a single server.
            $spansSlots = str_contains($error->getMessage(), 'CROSSSLOT');

            return $spansSlots ? $this->moveBetweenSlots($jobs, $queue) : throw $error;
        }
    }

    /**
     * No script can name both queues. So the jobs are first delayed in their own queue, where no worker takes them and
     * no kill can lose them, and are removed from there once they are in the other.
     *
     * @param non-empty-array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob>
     */
    private function moveBetweenSlots(array $jobs, string $queue): array
    {
        $until = static fn (WaitingJob $job): string => (string) max($job->due, time() + self::PARKED_SECONDS);
        $parked = $this->take($jobs, reset($jobs)->queue, $until);
        if ($parked !== []) {
            $this->push($parked, $queue);
            $inSet = static fn (WaitingJob $job): WaitingJob => new WaitingJob('', $job->queue, $job->body, null);
            $this->remove(array_map($inSet, $parked));
        }

        return $parked;
    }

    public function push(array $jobs, string $queue): void
    {
        $arguments = self::withDestinations($jobs, Closure::fromCallable([self::class, 'destinationOf']));
        $this->driver->runScript(BacklogScripts::PUSH, $this->keysOf($queue), $arguments);
    }

    /**
     * @param non-empty-array<int, WaitingJob> $jobs
     * @param Closure(WaitingJob): string $destinationOf Where in `$target` it goes; see BacklogScripts::DELIVER.
     * @return array<int, WaitingJob>
     */
    private function take(array $jobs, string $target, Closure $destinationOf): array
    {
        $first = reset($jobs);
        [$list, $delayed, $notify] = $this->keysOf($first->queue);
        $arguments = self::withDestinations($jobs, $destinationOf);
        if ($first->position === null) {
            $keys = [$delayed, ...$this->keysOf($target)];
            $numbers = $this->driver->runScript(BacklogScripts::TAKE_FROM_SET, $keys, $arguments);
        } else {
            $keys = [$list, $notify, "$list:drover", ...$this->keysOf($target)];
            $reach = end($jobs)->position - $first->position + 1;
            $take = fn (int $index): array
                => $this->driver->runScript(BacklogScripts::TAKE_FROM_LIST, $keys, [$index, $reach, ...$arguments]);
            [, $numbers] = $this->runAt($first->position, $take);
            $this->shift += count($numbers);
        }
        $jobKeys = array_keys($jobs);
        $taken = [];
        foreach ($numbers as $number) {
            $key = $jobKeys[$number - 1];
            $taken[$key] = $jobs[$key];
        }

        return $taken;
    }

    private static function destinationOf(WaitingJob $job): string
    {
        return $job->due === null ? 'ready' : (string) $job->due;
    }

    /**
     * @param array<int, WaitingJob> $jobs
     * @return list<string>
     */
    private static function withDestinations(array $jobs, Closure $destinationOf): array
    {
        $arguments = [];
        foreach ($jobs as $job) {
            array_push($arguments, $job->body, $destinationOf($job));
        }

        return $arguments;
    }

    /** @return list<string> */
    private function keysOf(string $queue): array
    {
        $key = $this->driver->keyOf($queue);

        return [$key, "$key:delayed", "$key:notify"];
    }
}
