<?php

declare(strict_types=1);

namespace App;

/** One side's record of what happened. It is a file, so that it outlasts any fault of a worker or a broker. */
final class Ledger
{
    /** @var list<array{at: float, pid: int, what: string, subject: string, value: string}> */
    private array $entries = [];
    private int $bytesRead = 0;

    public function __construct(private string $file)
    {
    }

    public function note(string $what, string $subject = '', string $value = ''): void
    {
        $entry = ['at' => microtime(true), 'pid' => getmypid()] + compact('what', 'subject', 'value');
        $line = json_encode($entry, JSON_INVALID_UTF8_SUBSTITUTE);
        file_put_contents($this->file, "$line\n", FILE_APPEND);
    }

    /** @return list<array{at: float, pid: int, what: string, subject: string, value: string}> */
    public function entries(): array
    {
        $lines = explode("\n", (string) file_get_contents($this->file, offset: $this->bytesRead));
        // The last one is empty, or still being written.
        array_pop($lines);
        foreach ($lines as $line) {
            $this->entries[] = json_decode($line, true);
            $this->bytesRead += strlen($line) + 1;
        }

        return $this->entries;
    }

    /** @return list<array{at: float, pid: int, what: string, subject: string, value: string}> */
    public function find(string $what, string $subject = ''): array
    {
        $matches = static fn (array $entry): bool => $entry['what'] === $what && $entry['subject'] === $subject;

        return array_values(array_filter($this->entries(), $matches));
    }

    /** Stands still until the round's event has struck, so that both sides meet it at the same point. */
    public function holdFor(string $round): void
    {
        if ($this->find('struck', $round) === []) {
            $this->note('held', $round);
        }
        while ($this->find('struck', $round) === []) {
            usleep(20_000);
        }
    }
}
