<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** Lays out a job's arguments for people, one to a line. */
final class Arguments
{
    private const TEXT_LIMIT = 2000;
    private const ITEM_LIMIT = 100;
    private const BYTE_LIMIT = 64 << 10;
    private const MODEL = 'Illuminate\Contracts\Database\ModelIdentifier';
    /** Laravel's traits give each job these. They are left out unless they are set. */
    private const QUEUE_SETTINGS = [
        'afterCommit', 'backoff', 'batchId', 'chainCatchCallbacks', 'chainConnection', 'chainQueue', 'chained',
        'connection', 'deduplicator', 'delay', 'failOnTimeout', 'fakeBatch', 'job', 'maxExceptions', 'messageGroup',
        'middleware', 'queue', 'retryUntil', 'timeout', 'tries',
    ];

    /** @param bool $hidesEmpty For a mailable, a notification or a listener, which have dozens of unset properties. */
    private function __construct(private bool $hidesEmpty)
    {
    }

    /** @return array{arguments: string, encrypted: bool} */
    public static function answerFor(Payload $payload): array
    {
        return ['arguments' => self::of($payload), 'encrypted' => $payload->isEncrypted()];
    }

    private static function of(Payload $payload): string
    {
        if ($payload->isEncrypted()) {
            return 'This job is encrypted, so its arguments are not shown.';
        }
        $data = $payload->data();
        $isWrapped = $data instanceof SerializedObject && str_starts_with($data->class, 'Illuminate\\');
        $text = (new self($isWrapped))->layOut($data, '');

        return strlen($text) > self::BYTE_LIMIT ? mb_strcut($text, 0, self::BYTE_LIMIT) . "\n…" : $text;
    }

    private function layOut(mixed $value, string $indent): string
    {
        return match (true) {
            $value instanceof SerializedObject => $this->layOutObject($value, $indent),
            is_array($value) => $this->layOutMembers($value, $indent),
            is_string($value) => self::quote($value),
            default => strtolower(var_export($value, true)),
        };
    }

    private function layOutObject(SerializedObject $object, string $indent): string
    {
        $members = $object->members;
        if ($members === null) {
            return $object->class;
        }
        if ($object->class === self::MODEL && is_string($members['class'] ?? null)) {
            $ids = array_filter((array) ($members['id'] ?? []), 'is_scalar');

            return $members['class'] . ':' . implode(', ', $ids);
        }
        // A model in a class without SerializesModels is stored whole.
        if (isset($members['primaryKey']) && is_array($members['attributes'] ?? null)) {
            $hidden = array_flip(array_filter((array) ($members['hidden'] ?? []), 'is_string'));

            return "$object->class " . $this->layOutMembers(array_diff_key($members['attributes'], $hidden), $indent);
        }
        if (isset($members['timezone_type']) && is_string($members['date'] ?? null)) {
            return $members['date'] . ' ' . $this->layOut($members['timezone'] ?? null, $indent);
        }
        if (str_contains($object->class, 'SerializableClosure')) {
            return $this->layOutClosure($members, $indent);
        }
        $isShown = fn (mixed $value, int|string $key): bool => !in_array($value, [null, [], ''], true)
            || !($this->hidesEmpty || in_array($key, self::QUEUE_SETTINGS, true));
        $shown = array_filter($members, $isShown, ARRAY_FILTER_USE_BOTH);

        return "$object->class " . $this->layOutMembers($shown, $indent);
    }

    /** @param array<mixed> $members */
    private function layOutClosure(array $members, string $indent): string
    {
        if (!is_string($members['function'] ?? null)) {
            return $this->layOut($members['serializable'] ?? $members, $indent);
        }
        $code = str_replace("\n", "\n$indent", mb_strcut($members['function'], 0, self::TEXT_LIMIT));

        return empty($members['use']) ? $code : "$code with " . $this->layOut($members['use'], $indent);
    }

    /** @param array<mixed> $members */
    private function layOutMembers(array $members, string $indent): string
    {
        $lines = '';
        foreach (array_slice($members, 0, self::ITEM_LIMIT, true) as $key => $value) {
            $name = preg_match('/^[\w.-]{1,100}$/D', (string) $key) ? $key : self::quote((string) $key);
            $lines .= "$indent  $name: " . $this->layOut($value, "$indent  ") . "\n";
        }
        if (count($members) > self::ITEM_LIMIT) {
            $lines .= "$indent  … and " . (count($members) - self::ITEM_LIMIT) . " more\n";
        }

        return $lines === '' ? '{}' : "{\n$lines$indent}";
    }

    private static function quote(string $text): string
    {
        $flags = JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES | JSON_INVALID_UTF8_SUBSTITUTE;
        $quoted = (string) json_encode(mb_strcut($text, 0, self::TEXT_LIMIT), $flags);

        return strlen($text) > self::TEXT_LIMIT ? "{$quoted}… (" . number_format(strlen($text)) . ' bytes)' : $quoted;
    }
}
