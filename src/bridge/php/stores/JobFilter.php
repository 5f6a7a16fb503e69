<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Support\Str;

/** The filters of a request. A job must pass all of them. The master has turned `since` and `until` into Unix seconds. */
final class JobFilter
{
    public string $class;
    public string $queue;
    public string $tag;
    public string $error;
    public string $search;
    public ?int $since;
    public ?int $until;

    /** @param array<string, string> $request */
    public function __construct(array $request)
    {
        $this->class = (string) preg_replace('/^\\\\(?=\w)/', '', $request['class'] ?? '');
        $this->queue = $request['queue'] ?? '';
        $this->tag = $request['tag'] ?? '';
        $this->error = $request['error'] ?? '';
        $this->search = $request['search'] ?? '';
        $this->since = ($request['since'] ?? '') === '' ? null : (int) $request['since'];
        $this->until = ($request['until'] ?? '') === '' ? null : (int) $request['until'];
    }

    /** False if a queue's exact name and the times decide alone. */
    public function needsWholeJob(): bool
    {
        return "$this->class$this->tag$this->error$this->search" !== '' || str_contains($this->queue, '*');
    }

    public function coversTime(int $time): bool
    {
        return $time >= ($this->since ?? $time) && $time <= ($this->until ?? $time);
    }

    public function coversQueue(string $queue): bool
    {
        return $this->queue === '' || self::matches($this->queue, $queue);
    }

    /** All but the times. */
    public function covers(string $queue, Payload $payload, ExceptionText $exception): bool
    {
        $isTag = fn (string $tag): bool => self::matches($this->tag, $tag);

        return $this->coversQueue($queue)
            && ($this->class === '' || self::matches($this->class, $payload->name()))
            && ($this->tag === '' || array_filter($payload->tags(), $isTag) !== [])
            && ($this->error === '' || self::occursIn($exception->messages(), $this->error))
            && (self::occursIn([$exception->text], $this->search) || self::occursIn($payload->values(), $this->search));
    }

    /** @param iterable<string> $values */
    public static function occursIn(iterable $values, string $text): bool
    {
        // Only a text beyond ASCII needs the slower comparison.
        $find = preg_match('/[\x80-\xff]/', $text) ? 'mb_stripos' : 'stripos';
        foreach ($values as $value) {
            if ($find($value, $text) !== false) {
                return true;
            }
        }

        return false;
    }

    /**
     * The longest run of ASCII letters and digits, which JSON never escapes. A record that lacks it cannot match, so
     * the database can pass over most of them.
     */
    public static function plainPart(string $text): string
    {
        $parts = preg_split('/[^A-Za-z0-9]+/', $text) ?: [''];
        usort($parts, static fn (string $one, string $other): int => strlen($other) <=> strlen($one));

        return strtolower($parts[0]);
    }

    private static function matches(string $pattern, string $name): bool
    {
        // In Laravel 8, Str::is() takes 7 and 007 for the same.
        return str_contains($pattern, '*') ? Str::is($pattern, $name) : $pattern === $name;
    }
}
