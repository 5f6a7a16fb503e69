<?php

declare(strict_types=1);

namespace Drover\Bridge;

use UnexpectedValueException;

/** Reads what serialize() has written. Unlike unserialize(), it runs none of the app's code. */
final class SerializedReader
{
    private const DEPTH_LIMIT = 100;
    /** Laravel serializes these values into strings of their own: a chain's jobs, and a signed closure. */
    private const NESTED_KEYS = ['chained', 'serializable'];

    private int $at = 0;

    private function __construct(private string $text)
    {
    }

    /**
     * Gives scalars and arrays as they are, and each object as a SerializedObject.
     *
     * @throws UnexpectedValueException
     */
    public static function read(string $text, int $depth = 0): mixed
    {
        return (new self($text))->value($depth);
    }

    private function value(int $depth): mixed
    {
        if ($depth > self::DEPTH_LIMIT) {
            throw new UnexpectedValueException('it is nested too deeply');
        }
        $type = substr($this->text, $this->at, 2);
        $this->at += 2;

        return match ($type) {
            'N;' => null,
            'b:' => $this->until(';') === '1',
            'i:' => (int) $this->until(';'),
            'd:' => (float) $this->until(';'),
            's:' => $this->quoted(),
            'a:' => $this->members($depth),
            'O:' => new SerializedObject($this->quoted(), $this->members($depth)),
            'C:' => new SerializedObject($this->quoted(), $this->customContent($depth)),
            'E:' => new SerializedObject(str_replace(':', '::', $this->quoted())),
            'r:', 'R:' => new SerializedObject("(value number {$this->until(';')} again)"),
            default => throw new UnexpectedValueException('it is not what serialize() writes'),
        };
    }

    private function until(string $mark): string
    {
        $end = $this->at < strlen($this->text) ? strpos($this->text, $mark, $this->at) : false;
        if ($end === false) {
            throw new UnexpectedValueException('it ends too early');
        }
        $part = substr($this->text, $this->at, $end - $this->at);
        $this->at = $end + 1;

        return $part;
    }

    /** A length, and that many bytes between two marks. */
    private function counted(): string
    {
        $length = (int) $this->until(':');
        if ($length < 0 || $length > strlen($this->text) - $this->at - 2) {
            throw new UnexpectedValueException('it ends too early');
        }
        $part = substr($this->text, $this->at + 1, $length);
        $this->at += $length + 2;

        return $part;
    }

    private function quoted(): string
    {
        $text = $this->counted();
        $this->at++;

        return $text;
    }

    /** @return array<mixed> */
    private function members(int $depth): array
    {
        $members = [];
        $count = (int) $this->until(':');
        $this->at++;
        for (; $count > 0; $count--) {
            $key = self::plainKey($this->value($depth + 1));
            $value = $this->value($depth + 1);
            $members[$key] = in_array($key, self::NESTED_KEYS, true) ? self::nested($value, $depth + 1) : $value;
        }
        $this->at++;

        return $members;
    }

    /** The name of a private or protected property has its class in front, between two NULs. */
    private static function plainKey(mixed $key): int|string
    {
        if (!is_int($key) && !is_string($key)) {
            throw new UnexpectedValueException('a key is neither a number nor a text');
        }

        return is_string($key) && str_starts_with($key, "\0") ? substr((string) strrchr($key, "\0"), 1) : $key;
    }

    /**
     * What a class that implements Serializable has written. Laravel 8 signs a closure as `@` and JSON.
     *
     * @return array<mixed>
     */
    private function customContent(int $depth): array
    {
        $content = $this->counted();
        $signed = str_starts_with($content, '@') ? json_decode(substr($content, 1), true) : null;
        $value = self::nested($signed['closure'] ?? $content, $depth + 1);

        return is_array($value) ? $value : [$value];
    }

    private static function nested(mixed $value, int $depth): mixed
    {
        if (is_array($value)) {
            return array_map(static fn (mixed $each): mixed => self::nested($each, $depth + 1), $value);
        }
        try {
            return is_string($value) ? self::read($value, $depth) : $value;
        } catch (UnexpectedValueException) {
            return $value;
        }
    }
}
