<?php

declare(strict_types=1);

namespace Drover\Bridge;

use UnexpectedValueException;

/** A job's stored body, which need not be Laravel's JSON. Nothing in it is unserialized, unless for withOwnTags(). */
final class Payload
{
    /** `{"iv":` in Base64, which starts all that Laravel encrypts. */
    private const ENCRYPTED_START = 'eyJpdiI6';
    /** Beside `data`, these are the queue's own bookkeeping. An order's number may well occur in one of its times. */
    private const NOT_SEARCHED = [
        'data', 'job', 'id', 'attempts', 'createdAt', 'pushedAt', 'delay', 'backoff', 'timeout', 'timeoutAt',
        'retryUntil', 'maxTries', 'maxExceptions', 'type', 'retry_of', 'telescope_uuid', 'sentry_publish_time',
        'sentry_baggage_data', 'sentry_trace_parent_data', 'drover:crashes', 'drover:attempt', 'drover:cause',
        'drover:left_at',
    ];

    /** @var array<mixed>|null */
    private ?array $fields;
    private bool $readsOwnTags = false;
    /** @var list<string>|null */
    private ?array $tags = null;

    public function __construct(private string $body)
    {
        $fields = json_decode($body, true);
        $this->fields = is_array($fields) ? $fields : null;
    }

    /** For a job that no worker has seen yet. Its tags then include what its own tags() gives. */
    public function withOwnTags(): self
    {
        // Horizon stores them when it pushes the job.
        $this->readsOwnTags = !isset($this->fields['tags']);

        return $this;
    }

    public function field(string $name): mixed
    {
        return $this->fields[$name] ?? null;
    }

    public function uuid(): string
    {
        return self::text($this->fields['uuid'] ?? null);
    }

    public function name(): string
    {
        return self::text($this->fields['displayName'] ?? $this->fields['job'] ?? null);
    }

    /** @return list<string> */
    public function tags(): array
    {
        if ($this->tags === null) {
            $own = $this->readsOwnTags ? JobObject::ownTags($this) : [];
            $this->tags = array_values(array_unique([...$own, ...JobTags::inPayload($this->fields ?? [])]));
        }

        return $this->tags;
    }

    /** @return list<string> */
    public function shownTags(): array
    {
        return array_map([self::class, 'shorten'], array_slice($this->tags(), 0, 20));
    }

    /** The `*` lets a cut tag still find its job. */
    public static function shorten(string $tag): string
    {
        return strlen($tag) > 150 ? mb_strcut($tag, 0, 150) . '*' : $tag;
    }

    public function commandClass(): string
    {
        return self::text($this->fields['data']['commandName'] ?? null);
    }

    /** The serialized job, or an empty text for a payload that has none. */
    public function command(): string
    {
        return self::text($this->fields['data']['command'] ?? null);
    }

    public function isEncrypted(): bool
    {
        return str_starts_with($this->command(), self::ENCRYPTED_START);
    }

    /** The job's object as SerializedReader gives it, or else the payload's data, or else all of it. */
    public function data(): mixed
    {
        if ($this->command() === '') {
            return $this->fields['data'] ?? $this->fields ?? $this->body;
        }
        try {
            return SerializedReader::read($this->command());
        } catch (UnexpectedValueException) {
            return $this->command();
        }
    }

    /** @return iterable<string> What a search looks at: the id, the name, the tags and each value, but no key. */
    public function values(): iterable
    {
        yield $this->uuid();
        yield $this->name();
        if (!$this->isEncrypted()) {
            yield from self::valuesIn($this->data());
        }
        // Packages add their own, as Laravel does for its log context.
        yield from self::valuesIn(array_diff_key($this->fields ?? [], array_flip(self::NOT_SEARCHED)));
        // They come last, since they may cost a query.
        yield from $this->tags();
    }

    /** @return iterable<string> */
    private static function valuesIn(mixed $value): iterable
    {
        if ($value instanceof SerializedObject) {
            yield $value->class;
            $value = $value->members;
        }
        if (is_array($value)) {
            foreach ($value as $each) {
                yield from self::valuesIn($each);
            }
        } elseif (is_scalar($value) && !is_bool($value)) {
            yield (string) $value;
        }
    }

    private static function text(mixed $value): string
    {
        return is_string($value) ? $value : '';
    }
}
