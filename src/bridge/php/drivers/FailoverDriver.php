<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Contracts\Queue\Job;
use RuntimeException;
use Throwable;

/** Laravel pushes to the first member that takes a job, but pops only from the first. This serves them all. */
final class FailoverDriver extends Driver
{
    /** A member that has failed is left out for this many seconds, and this many more for each that the try took. */
    private const REST = 3;

    /** @var list<Driver>|null */
    private ?array $members = null;
    /** @var array<int, array{int|float, Throwable}> by member: when it is tried again, and its error */
    private array $failures = [];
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
            $ours = fn (string $ticket) => $settled(json_encode($this->source) . "\n$ticket");
            $this->attempt($i, static fn (): array => $member->prepare($ours));
        }

        return ['poll' => max($polls)] + parent::prepare($settled);
    }

    public function pop(?callable $pop, string $queue, int $index): ?Job
    {
        $count = count($this->members());
        // A member stays first while it has jobs, but for no more than a second, so that none starves.
        if (hrtime(true) > $this->turnEnds) {
            [$this->first, $this->turnEnds] = [$this->first + 1, hrtime(true) + 1_000_000_000];
        }
        for ($tried = 0; $tried < $count; $tried++) {
            $member = $this->members()[$i = ($this->first + $tried) % $count];
            foreach ($this->namesOn($member, $queue) as $name) {
                if ($job = $this->attempt($i, static fn (): ?Job => $member->pop(null, $name, $index))) {
                    [$this->first, $this->source] = [$i, [$i, $name]];

                    return $job;
                }
            }
        }

        return count($this->failures) === $count ? throw $this->failures[0][1] : null;
    }

    public function reservation(Job $job): array
    {
        [$ticket, $lease] = $this->members()[$this->source[0]]->reservation($job);

        return [$ticket === '' ? '' : json_encode($this->source) . "\n$ticket", $lease];
    }

    public function putBack(Job $job, string $queue, string $body): bool
    {
        return $this->members()[$this->source[0]]->putBack($job, $this->source[1], $body);
    }

    public function reconnect(): bool
    {
        array_map(static fn (Driver $member): bool => $member->reconnect(), $this->members());

        return true;
    }

    /** With one member unread, the sum would hide jobs, so that is an error of the whole. */
    public function depths(array $queues): iterable
    {
        $sums = [];
        foreach ($this->members() as $i => $member) {
            $owners = [];
            foreach ($queues as $queue) {
                $owners += array_fill_keys($this->namesOn($member, $queue), $queue);
            }
            $read = static fn (): array => [...$member->depths(array_map('strval', array_keys($owners)))];
            foreach ($this->attempt($i, $read) ?? throw $this->failures[$i][1] as $depth) {
                $queue = $owners[$depth['queue']];
                $sum = $sums[$queue] ?? [];
                $sums[$queue] = ['queue' => $queue, 'waiting' => $depth['waiting'] + ($sum['waiting'] ?? 0)]
                    + ['oldest' => min(array_filter([$depth['oldest'] ?? 0, $sum['oldest'] ?? 0]) ?: [0])]
                    + ['delayed' => max(0, $depth['delayed'] ?? 0) + ($sum['delayed'] ?? 0)]
                    + array_filter($depth) + $sum;
            }
        }

        return array_values($sums);
    }

    public function find(array $patterns): array
    {
        $names = [];
        foreach (array_diff_key($this->members(), $this->searched) as $i => $member) {
            [$found, $done] = $this->attempt($i, static fn (): array => $member->find($patterns)) ?? [[], true];
            array_push($names, ...$found);
            $this->searched += $done ? [$i => true] : [];
        }
        $this->searched = count($this->searched) === count($this->members()) ? [] : $this->searched;

        return [$names, $this->searched === []];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        [$member, $name, $ticket] = $this->unwrap($ticket);
        $member->renew($name, $ticket, $lease);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        [$member, $name, $ticket] = $this->unwrap($ticket);

        return $member->handBack($name, $ticket, $backoff, $crash);
    }

    protected function defaultQueue(): string
    {
        return $this->members()[0]->defaultQueue();
    }

    /** @return array{Driver, string, string} */
    private function unwrap(string $ticket): array
    {
        [$source, $ticket] = explode("\n", $ticket, 2);
        [$i, $name] = json_decode($source);

        return [$this->members()[$i], $name, $ticket];
    }

    /** @return list<string> A job that names no queue goes to each member's own default. */
    private function namesOn(Driver $member, string $queue): array
    {
        return $queue === $this->defaultQueue() ? array_unique([$queue, $member->defaultQueue()]) : [$queue];
    }

    /** Null if the member fails, or rests after a failure. */
    private function attempt(int $member, Closure $action): mixed
    {
        if (hrtime(true) < ($this->failures[$member][0] ?? 0)) {
            return null;
        }
        $began = hrtime(true);
        try {
            $result = $this->members()[$member]->briefly($action);
            unset($this->failures[$member]);

            return $result;
        } catch (Throwable $error) {
            if (!isset($this->failures[$member])) {
                $this->app->make(ExceptionHandler::class)->report($error);
            }
            $this->failures[$member] = [hrtime(true) + self::REST * (1_000_000_000 + hrtime(true) - $began), $error];
            $this->members()[$member]->reconnect();

            return null;
        }
    }

    /** @return list<Driver> */
    private function members(): array
    {
        $driver = fn (string $connection): ?Driver => self::ifQueued($this->app, $connection);

        return $this->members ??= array_values(array_filter(array_map($driver, $this->queue->connections)))
            ?: throw new RuntimeException("No member of the connection [$this->connection] keeps a queue to serve.");
    }
}
