<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** An exception as PHP prints it: for it and each cause, a message and then a stack trace. */
final class ExceptionText
{
    private const TRACE = "\nStack trace:\n";
    private const NEXT = "\n\nNext ";
    private const MESSAGE_START = 8000;
    /** It has the file and the line. */
    private const MESSAGE_END = 500;

    public function __construct(public string $text)
    {
    }

    public function firstLine(): string
    {
        $line = substr($this->text, 0, min(500, strcspn($this->text, "\n")));

        return (string) preg_replace('/ in \/\S+:\d+$/', '', $line);
    }

    /** @return list<string> Each with its exception's class, and without its file and line. */
    public function messages(): array
    {
        // A message may quote another trace, whose values a read-only token must not be able to search for.
        $patterns = ['/ in \/\S+:\d+$/D', '/^(#\d+ [^\n]{0,1000}?: [^(\n]{0,500}+)\([^\n]*+/m'];
        $withoutPlace = static fn (array $part): string => (string) preg_replace($patterns, '$1', $part['message']);

        return array_map($withoutPlace, $this->parts());
    }

    /** Leaves out the middle of each long message, so that the stack traces stay in view. */
    public function withShortMessages(): string
    {
        $shorten = static function (array $part): string {
            $message = $part['message'];
            $excess = strlen($message) - self::MESSAGE_START - self::MESSAGE_END;
            if ($excess > 0) {
                $gap = ' … ' . number_format($excess) . ' bytes … ';
                $message = substr_replace($message, $gap, self::MESSAGE_START, $excess);
            }

            return $message . $part['trace'];
        };

        return implode('', array_map($shorten, $this->parts()));
    }

    /** @return list<array{message: string, trace: string}> For each exception. A trace ends in the next one's lead. */
    private function parts(): array
    {
        $parts = [];
        $text = '';
        $pieces = explode(self::NEXT, $this->text);
        foreach ($pieces as $index => $piece) {
            $lead = $index === array_key_last($pieces) ? '' : self::NEXT;
            $text .= $piece . $lead;
            // A message may quote another error, so only the last trace before a `Next` is the exception's own.
            if ($lead === '' || str_ends_with($piece, ' {main}')) {
                $end = strrpos($text, self::TRACE) ?: strlen($text);
                $parts[] = ['message' => substr($text, 0, $end), 'trace' => substr($text, $end)];
                $text = '';
            }
        }

        return $parts;
    }
}
