<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use RuntimeException;
use Throwable;

/**
 * Finds the waiting jobs that a request names: by `ids`, or by `state` and the filters. It looks in every queue of the
 * request's `connections`, whether or not a pool serves it.
 */
final class WaitingSearch
{
    /** How many jobs it has read, and how many there were at first. */
    public int $seen = 0;
    public int $total = 0;

    /** @var array<string, string> Each text under itself. */
    private array $problems = [];
    private JobFilter $filter;
    private ExceptionText $noException;
    private string $state;
    /** @var array<string, true>|null The ids that are still to be found. */
    private ?array $ids;
    /** @var list<array{Backlog, string}> */
    private array $queues = [];

    /**
     * @param array<string, string> $request `connections` and `queues` have one name on each line. `queues` are those
     *     that the pools name, and an empty line in `connections` is the app's default.
     */
    public function __construct(Container $app, array $request)
    {
        $this->filter = new JobFilter($request);
        $this->noException = new ExceptionText('');
        $this->state = $request['state'] ?? '';
        $this->ids = ($request['ids'] ?? '') === '' ? null : array_fill_keys(StoreRequest::ids($request), true);
        $hasReadAny = false;
        foreach ($this->backlogs($app, explode("\n", $request['connections'])) as $backlog) {
            $wasRead = $this->guard(fn () => $this->addQueuesOf($backlog, $request['queues'] ?? ''));
            $hasReadAny = $hasReadAny || $wasRead;
        }
        if (!$hasReadAny) {
            throw new RuntimeException(implode('; ', $this->problems));
        }
    }

    /**
     * @param list<string> $connections
     * @return array<string, Backlog>
     */
    private function backlogs(Container $app, array $connections): array
    {
        $backlogs = [];
        foreach ($connections as $name) {
            $this->guard(function () use ($app, $name, &$backlogs): void {
                foreach (Driver::forConnection($app, $name ?: $app['config']['queue.default'])->leaves() as $driver) {
                    $this->guard(static function () use ($driver, &$backlogs): void {
                        $backlog = $driver->backlog();
                        $backlogs[$backlog->place()] ??= $backlog;
                    });
                }
            });
        }

        return $backlogs;
    }

    /** One connection that fails does not hide the others. */
    private function guard(callable $action): bool
    {
        try {
            $action();

            return true;
        } catch (Throwable $error) {
            $this->noteProblem(ErrorText::withoutQuery($error));

            return false;
        }
    }

    public function noteProblem(string $text): void
    {
        $this->problems[$text] = $text;
    }

    private function addQueuesOf(Backlog $backlog, string $served): void
    {
        $wanted = $this->filter->queue;
        $names = $wanted !== '' && !str_contains($wanted, '*') ? [$wanted] : $this->queuesOf($backlog, $served);
        natsort($names);
        foreach (array_filter($names, [$this->filter, 'coversQueue']) as $queue) {
            $this->total += $backlog->size($queue);
            $this->queues[] = [$backlog, $queue];
        }
    }

    /** @return list<string> */
    private function queuesOf(Backlog $backlog, string $served): array
    {
        try {
            return $backlog->queues();
        } catch (Throwable $error) {
            // An ACL or a proxy may forbid SCAN.
            $this->noteProblem('only the queues that pools name were read: ' . ErrorText::withoutQuery($error));

            return explode("\n", $served);
        }
    }

    /** Leaves out one queue, such as the target of a move. */
    public function skipQueue(string $name): void
    {
        $isOther = static fn (array $entry): bool => !$entry[0]->isSameQueue($entry[1], $name);
        $this->queues = array_values(array_filter($this->queues, $isOther));
    }

    /**
     * A chunk is empty if none of its jobs passes, so that the caller gets its turn all the same.
     *
     * @return iterable<Backlog, array<int, WaitingJob>>
     */
    public function chunks(bool $toChange): iterable
    {
        foreach ($this->queues as [$backlog, $queue]) {
            foreach ($backlog->chunks($queue, $this->state, $toChange) as $chunk) {
                $this->seen += count($chunk);
                yield $backlog => array_filter($chunk, fn (WaitingJob $job): bool => $this->picks($job));
                if ($this->ids === []) {
                    return;
                }
            }
        }
    }

    /** @return iterable<WaitingJob> */
    public function jobs(): iterable
    {
        foreach ($this->chunks(false) as $chunk) {
            yield from $chunk;
        }
    }

    /** @return list<string> Why the search, as far as it has come, may have missed jobs. */
    public function problems(): array
    {
        $unread = JobObject::$jobsWithUnreadTags;
        $ofTags = "the tags() of some jobs ($unread) could not be called, as when a job's model is gone";

        return [...array_values($this->problems), ...($unread > 0 ? [$ofTags] : [])];
    }

    /** @return list<string> */
    public function idsNotFound(): array
    {
        return array_map('strval', array_keys($this->ids ?? []));
    }

    private function picks(WaitingJob $job): bool
    {
        if ($this->state !== '' && $job->state() !== $this->state) {
            return false;
        }
        if ($this->ids !== null) {
            $isNamed = isset($this->ids[$job->id()]);
            unset($this->ids[$job->id()]);

            return $isNamed;
        }
        $filter = $this->filter;

        return $this->isInTime($job)
            && (!$filter->needsWholeJob() || $filter->covers($job->queue, $job->payload(), $this->noException));
    }

    private function isInTime(WaitingJob $job): bool
    {
        if ($this->filter->since === null && $this->filter->until === null) {
            return true;
        }
        $time = $job->dispatchedAt();
        if ($time === null) {
            $this->noteProblem('jobs that do not record when they were dispatched pass no filter by time');
        }

        return $time !== null && $this->filter->coversTime($time);
    }
}
