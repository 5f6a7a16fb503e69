<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Throwable;

/**
 * Only the connection that reserved a job may extend its time, and that is inside the busy worker, so nothing is
 * renewed. The server itself takes a job back when that connection closes.
 */
final class BeanstalkdDriver extends Driver
{
    public const POLL = 0.1;

    /** Pheanstalk takes names as strings before its version 5. */
    private const TUBE_NAME = 'Pheanstalk\Values\TubeName';

    public function prepare(Closure $settled): array
    {
        // A blocked pop hears no order, and the master does the waking.
        Inside::set($this->queue, 'blockFor', 0);

        return parent::prepare($settled);
    }

    public function putBack(Job $job, string $queue, string $body): bool
    {
        return $this->pushAnew($job, $queue, $body);
    }

    /** Pheanstalk does that by itself. */
    public function reconnect(): bool
    {
        return true;
    }

    public function depths(array $queues): iterable
    {
        $client = $this->queue->getPheanstalk();
        $existing = array_flip($this->tubes());
        foreach ($queues as $queue) {
            if (!isset($existing[$tube = $this->queue->getQueue($queue)])) {
                continue;
            }
            // A tube that is in use cannot vanish.
            $client->useTube(class_exists(self::TUBE_NAME) ? new (self::TUBE_NAME)($tube) : $tube);
            // Where there is no pendingSize(), size() counts only ready jobs.
            $waiting = $this->queue->{method_exists($this->queue, 'pendingSize') ? 'pendingSize' : 'size'}($queue);
            $delayed = method_exists($this->queue, 'delayedSize') ? (int) $this->queue->delayedSize($queue) : -1;
            yield ['queue' => $queue, 'waiting' => $waiting, 'oldest' => $waiting > 0 ? self::oldest($client) : 0]
                + ['delayed' => $delayed];
        }
    }

    private static function oldest(mixed $client): int
    {
        try {
            $job = $client->statsJob($client->peekReady());

            // The age of a job that has run before includes that time.
            return $job->reserves > 0 ? 0 : time() - $job->age + $job->delay;
        } catch (Throwable) {
            return 0; // a worker has just taken it
        }
    }

    public function find(array $patterns): array
    {
        return [$this->tubes(), true];
    }

    /** @return list<string> */
    private function tubes(): array
    {
        return array_map('strval', [...$this->queue->getPheanstalk()->listTubes()]);
    }
}
