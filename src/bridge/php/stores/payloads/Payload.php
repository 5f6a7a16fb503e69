<?php

declare(strict_types=1);

namespace Drover\Bridge;

use UnexpectedValueException;

/** A job's stored body, which need not be Laravel's JSON. Nothing in it is unserialized. */
final class Payload
{
    /** `{"iv":` in Base64, which starts all that Laravel encrypts. */
    private const ENCRYPTED_START = 'eyJpdiI6';

    /** @var array<mixed>|null */
    private ?array $fields;

    public function __construct(private string $body)
    {
        $fields = json_decode($body, true);
        $this->fields = is_array($fields) ? $fields : null;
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
        return JobTags::inPayload($this->fields ?? []);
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
        yield from $this->tags();
        if (!$this->isEncrypted()) {
            yield from self::valuesIn($this->data());
        }
        // Packages add their own, as Laravel does for its log context.
        yield from self::valuesIn(array_diff_key($this->fields ?? [], ['data' => true, 'job' => true]));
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
