<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * The waiting jobs of one Redis or one table. Each change takes jobs of one chunk, and gives back, under their keys,
 * those that were still waiting. The others have gone to a worker.
 */
interface Backlog
{
    /** The same for two connections that lead to the same queues. */
    public function place(): string;

    /** @return list<string> Those that have jobs. */
    public function queues(): array;

    /** One queue can have two names, as with and without braces on a cluster. */
    public function isSameQueue(string $one, string $other): bool;

    /** How many jobs a queue has. */
    public function size(string $queue): int;

    /**
     * Reads a queue a little at a time, while workers pop and the app pushes.
     *
     * @param bool $toChange Then a job that moves within the queue meanwhile is not missed, but may come twice.
     * @param string $state The only state that is wanted, or an empty text. Jobs in another may come too.
     * @return iterable<array<int, WaitingJob>>
     */
    public function chunks(string $queue, string $state, bool $toChange): iterable;

    /**
     * @param non-empty-array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob>
     */
    public function remove(array $jobs): array;

    /**
     * @param non-empty-array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob>
     */
    public function move(array $jobs, string $queue): array;

    /**
     * @param non-empty-array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob>
     */
    public function makeReady(array $jobs): array;

    /**
     * Adds all of them to the end of the queue, or none.
     *
     * @param non-empty-array<int, WaitingJob> $jobs
     */
    public function push(array $jobs, string $queue): void;
}
