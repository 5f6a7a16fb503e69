<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** A job that is ready or delayed, as it was read from its queue. */
final class WaitingJob
{
    public const READY = 'ready';
    public const DELAYED = 'delayed';

    /** Its row's id, or its place in a Redis list. Null in a sorted set. */
    public ?int $position = null;
    public bool $isHeld = false;
    /** These two are null on Redis, which has them in the payload. */
    public ?int $attempts = null;
    public ?int $createdAt = null;
    private ?Payload $payload = null;

    /** @param int|null $due In Unix seconds. Null for a job that is in a Redis list, or is held. */
    public function __construct(
        public string $connection,
        public string $queue,
        public string $body,
        public ?int $due,
    ) {
    }

    public function payload(): Payload
    {
        return $this->payload ??= (new Payload($this->body))->withOwnTags();
    }

    public function state(): string
    {
        return $this->due > time() ? self::DELAYED : self::READY;
    }

    /** The same as a worker reports for it. A body without any id is named by its hash. */
    public function id(): string
    {
        $isRow = $this->createdAt !== null;
        $ownId = $isRow ? $this->position : $this->payload()->field('id');

        return substr($this->payload()->uuid() ?: (is_scalar($ownId) ? (string) $ownId : sha1($this->body)), 0, 100);
    }

    public function pastAttempts(): int
    {
        $attempts = $this->attempts ?? $this->payload()->field('attempts');

        return is_int($attempts) ? $attempts : 0;
    }

    /** Null if nothing records it, as on Redis before Laravel 12.11 without Horizon. */
    public function dispatchedAt(): ?int
    {
        $time = $this->payload()->field('createdAt') ?? $this->payload()->field('pushedAt') ?? $this->createdAt;

        return is_numeric($time) ? (int) $time : null;
    }

    /** @return array<string, mixed> */
    public function summary(): array
    {
        $time = static fn (?int $unix): ?string => $unix === null ? null : gmdate('Y-m-d\TH:i:s\Z', $unix);

        return [
            'id' => $this->id(),
            'class' => substr($this->payload()->name(), 0, 300),
            'queue' => $this->queue,
            'state' => $this->state(),
            'tags' => $this->payload()->shownTags(),
            'connection' => $this->connection,
            'held' => $this->isHeld,
            'past_attempts' => $this->pastAttempts(),
            'dispatched_at' => $time($this->dispatchedAt()),
            'due_at' => $this->state() === self::DELAYED ? $time($this->due) : null,
        ];
    }
}
