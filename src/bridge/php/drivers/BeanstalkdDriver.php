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
        // block_for is switched off, because a blocked pop cannot receive orders. The master wakes idle workers.
        ProtectedAccess::set($this->queue, 'blockFor', 0);

        return parent::prepare($settled);
    }

    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        return $this->pushCopy($job, $queue, $body);
    }

    /** Pheanstalk connects again by itself, so there is nothing to do. */
    public function reconnect(): bool
    {
        return true;
    }

    public function depths(array $queues): iterable
    {
        $client = $this->queue->getPheanstalk();
        $existing = array_flip($this->tubes());
        foreach ($queues as $queue) {
            $tube = $this->queue->getQueue($queue);
            if (!isset($existing[$tube])) {
                continue;
            }
            // The server removes an empty tube unless a client uses it, so this keeps it there while it is read.
            $client->useTube(class_exists(self::TUBE_NAME) ? new (self::TUBE_NAME)($tube) : $tube);
            // In a Laravel without pendingSize(), size() counts only ready jobs.
            $hasPendingSize = method_exists($this->queue, 'pendingSize');
            $waiting = $hasPendingSize ? $this->queue->pendingSize($queue) : $this->queue->size($queue);
            $delayed = method_exists($this->queue, 'delayedSize') ? (int) $this->queue->delayedSize($queue) : -1;
            $oldest = $waiting > 0 ? self::oldest($client) : 0;
            yield ['queue' => $queue, 'waiting' => $waiting, 'oldest' => $oldest, 'delayed' => $delayed];
        }
    }

    private static function oldest(mixed $client): int
    {
        try {
            $job = $client->statsJob($client->peekReady());

            // The age of a job that has been reserved before includes its earlier attempts, so it is not a wait.
            return $job->reserves > 0 ? 0 : time() - $job->age + $job->delay;
        } catch (Throwable) {
            // A worker has just taken the job.
            return 0;
        }
    }

    public function findQueues(array $patterns): array
    {
        return [$this->tubes(), true];
    }

    /** @return list<string> */
    private function tubes(): array
    {
        return array_map('strval', [...$this->queue->getPheanstalk()->listTubes()]);
    }
}
