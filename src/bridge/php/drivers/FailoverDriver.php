<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Contracts\Queue\Job;
use RuntimeException;
use Throwable;

/**
 * Serves every member of a failover connection. Laravel pushes to the first member that accepts a job, but pops only
 * from the first member of all.
 */
final class FailoverDriver extends Driver
{
    /**
     * A member that has failed is left out for this many seconds, plus this many times as long as the failed call took.
     */
    private const RETRY_DELAY = 3;

    /** @var list<Driver>|null */
    private ?array $members = null;
    /** @var array<int, array{int|float, Throwable}> by member: when it is tried again, and its error */
    private array $failures = [];
    /** The member that is popped first, modulo their number, and when the next one takes that place. */
    private int $first = 0;
    private int|float $turnEnds = 0;
    /** @var array{int, string} the member and the queue that the last job came from */
    private array $source = [0, ''];
    /** @var array<int, true> the members that this round of the search has finished */
    private array $searched = [];

    public function prepare(Closure $settled): array
    {
        $polls = array_map(static fn (Driver $member): float => $member::POLL, $this->members());
        foreach ($this->members() as $i => $member) {
            $onSettled = fn (string $ticket) => $settled($this->wrapTicket($ticket));
            $this->tryMember($i, static fn (): array => $member->prepare($onSettled));
        }

        return ['poll' => max($polls)] + parent::prepare($settled);
    }

    public function pop(?callable $pop, string $queue, int $index): ?Job
    {
        $count = count($this->members());
        // A member stays first while it has jobs, but for no more than a second, so that none starves.
        if (hrtime(true) > $this->turnEnds) {
            $this->first++;
            $this->turnEnds = hrtime(true) + 1_000_000_000;
        }
        for ($tried = 0; $tried < $count; $tried++) {
            $i = ($this->first + $tried) % $count;
            $member = $this->members()[$i];
            foreach ($this->queueNamesOn($member, $queue) as $name) {
                $job = $this->tryMember($i, static fn (): ?Job => $member->pop(null, $name, $index));
                if ($job !== null) {
                    $this->first = $i;
                    $this->source = [$i, $name];

                    return $job;
                }
            }
        }

        if (count($this->failures) === $count) {
            throw $this->failures[0][1];
        }

        return null;
    }

    public function reservation(Job $job): array
    {
        [$ticket, $lease] = $this->members()[$this->source[0]]->reservation($job);

        return [$ticket === '' ? '' : $this->wrapTicket($ticket), $lease];
    }

    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        return $this->members()[$this->source[0]]->putBack($job, $this->source[1], $body, $delay);
    }

    public function reconnect(): bool
    {
        foreach ($this->members() as $member) {
            $member->reconnect();
        }

        return true;
    }

    /** Throws if any member cannot be read, because a sum without that member would hide its jobs. */
    public function depths(array $queues): iterable
    {
        $sums = [];
        foreach ($this->members() as $i => $member) {
            $owners = [];
            foreach ($queues as $queue) {
                $owners += array_fill_keys($this->queueNamesOn($member, $queue), $queue);
            }
            $read = static fn (): array => [...$member->depths(array_map('strval', array_keys($owners)))];
            $depths = $this->tryMember($i, $read);
            if ($depths === null) {
                throw $this->failures[$i][1];
            }
            foreach ($depths as $depth) {
                $queue = $owners[$depth['queue']];
                $sum = $sums[$queue] ?? [];
                $knownOldest = array_filter([$depth['oldest'] ?? 0, $sum['oldest'] ?? 0]);
                $totals = [
                    'queue' => $queue,
                    'waiting' => $depth['waiting'] + ($sum['waiting'] ?? 0),
                    'oldest' => min($knownOldest ?: [0]),
                    'delayed' => max(0, $depth['delayed'] ?? 0) + ($sum['delayed'] ?? 0),
                ];
                // `capped` and `later` hold for the sum if they hold for any member.
                $sums[$queue] = $totals + array_filter($depth) + $sum;
            }
        }

        return array_values($sums);
    }

    public function findQueues(array $patterns): array
    {
        $names = [];
        foreach (array_diff_key($this->members(), $this->searched) as $i => $member) {
            $result = $this->tryMember($i, static fn (): array => $member->findQueues($patterns));
            [$found, $done] = $result ?? [[], true];
            array_push($names, ...$found);
            if ($done) {
                $this->searched[$i] = true;
            }
        }
        if (count($this->searched) === count($this->members())) {
            $this->searched = [];
        }

        return [$names, $this->searched === []];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        [$member, $name, $ticket] = $this->unwrapTicket($ticket);
        $member->renew($name, $ticket, $lease);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        [$member, $name, $ticket] = $this->unwrapTicket($ticket);

        return $member->handBack($name, $ticket, $backoff, $crash);
    }

    public function deleteReservation(string $queue, string $ticket): bool
    {
        [$member, $name, $ticket] = $this->unwrapTicket($ticket);

        return $member->deleteReservation($name, $ticket);
    }

    public function leaves(): array
    {
        return $this->members();
    }

    protected function defaultQueue(): string
    {
        return $this->members()[0]->defaultQueue();
    }

    /** Puts the member and the queue of the last pop in front of that member's own ticket. */
    private function wrapTicket(string $ticket): string
    {
        return json_encode($this->source) . "\n$ticket";
    }

    /** @return array{Driver, string, string} The member, the queue's name there, and the member's own ticket. */
    private function unwrapTicket(string $ticket): array
    {
        [$source, $ticket] = explode("\n", $ticket, 2);
        [$i, $name] = json_decode($source);

        return [$this->members()[$i], $name, $ticket];
    }

    /** @return list<string> A job that names no queue goes to each member's own default. */
    private function queueNamesOn(Driver $member, string $queue): array
    {
        return $queue === $this->defaultQueue() ? array_unique([$queue, $member->defaultQueue()]) : [$queue];
    }

    /** Returns the action's result, or null if it fails or the member is still left out after an earlier failure. */
    private function tryMember(int $member, Closure $action): mixed
    {
        if (hrtime(true) < ($this->failures[$member][0] ?? 0)) {
            return null;
        }
        $began = hrtime(true);
        try {
            $result = $this->members()[$member]->withShortTimeouts($action);
            unset($this->failures[$member]);

            return $result;
        } catch (Throwable $error) {
            if (!isset($this->failures[$member])) {
                $this->app->make(ExceptionHandler::class)->report($error);
            }
            $took = hrtime(true) - $began;
            $retryAt = hrtime(true) + self::RETRY_DELAY * (1_000_000_000 + $took);
            $this->failures[$member] = [$retryAt, $error];
            $this->members()[$member]->reconnect();

            return null;
        }
    }

    /** @return list<Driver> */
    private function members(): array
    {
        if ($this->members !== null) {
            return $this->members;
        }
        $driver = fn (string $connection): ?Driver => self::tryForConnection($this->app, $connection);
        $members = array_values(array_filter(array_map($driver, $this->queue->connections)));
        if ($members === []) {
            throw new RuntimeException("No member of the connection [$this->connection] keeps a queue to serve.");
        }
        $this->members = $members;

        return $members;
    }
}
