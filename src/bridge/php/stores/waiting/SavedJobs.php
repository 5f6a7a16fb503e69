<?php

declare(strict_types=1);

namespace Drover\Bridge;

use RuntimeException;

/**
 * The file, at descriptor 4, in which a delete saves its jobs. It has one JSON object on each line, and is only ever
 * added to. The master writes the first line. Each job has a line with its number, and each later line with a `mark`
 * says what has become of some numbers. This is a stored format.
 */
final class SavedJobs
{
    /** A job without a mark was saved by a delete that was killed. It may or may not have left its queue. */
    public const UNKNOWN = '?';
    public const NOT_DELETED = 'not deleted';
    public const DELETED = 'deleted';
    /** It is deleted, its unique lock is freed, and its batch no longer counts it. */
    public const SETTLED = 'settled';
    /** It was settled, and a restore may since have taken its unique lock again. */
    public const LOCKING = 'locking';
    /** Its batch counts it again, and it may or may not have been pushed. */
    public const PUSHING = 'pushing';
    public const RESTORED = 'restored';
    private const MARKS = [
        self::UNKNOWN, self::NOT_DELETED, self::DELETED, self::SETTLED, self::LOCKING, self::PUSHING, self::RESTORED,
    ];
    private const NUMBER_LIMIT = 100_000_000;

    /** @var list<int> The numbers of the first lines that could not be read. */
    public array $damagedLines = [];
    public int $jobCount = 0;

    /** @var resource */
    private $file;
    /** One byte for each job, by its number: the index of its mark. */
    private string $marks = '';
    private bool $endsWithLineBreak = true;

    public function __construct()
    {
        $this->file = fopen('php://fd/4', 'r+') ?: throw new RuntimeException('the file of saved jobs is not open');
    }

    /**
     * Returns once they are on the disk.
     *
     * @param non-empty-array<WaitingJob> $jobs
     * @return non-empty-array<int, WaitingJob> By their numbers.
     */
    public function save(array $jobs): array
    {
        $numbered = array_combine(range($this->jobCount + 1, $this->jobCount + count($jobs)), $jobs);
        $this->jobCount += count($jobs);
        $lines = '';
        foreach ($numbered as $number => $job) {
            $isText = preg_match('//u', $job->body) === 1;
            $lines .= Channel::encode([
                'number' => $number,
                'connection' => $job->connection,
                'queue' => $job->queue,
                'due' => $job->due,
                'attempts' => $job->attempts,
                'created_at' => $job->createdAt,
                $isText ? 'payload' : 'payload_base64' => $isText ? $job->body : base64_encode($job->body),
            ]);
        }
        $this->append($lines);
        // PHP has had this function since 8.1.
        if (function_exists('fdatasync') && !fdatasync($this->file)) {
            throw new RuntimeException('cannot write the file of saved jobs to the disk');
        }

        return $numbered;
    }

    /** @param array<int, WaitingJob> $jobs By their numbers. */
    public function mark(string $mark, array $jobs): void
    {
        if ($jobs !== []) {
            $this->append(Channel::encode(['mark' => $mark, 'numbers' => array_keys($jobs)]));
        }
    }

    private function append(string $lines): void
    {
        $text = $this->endsWithLineBreak ? $lines : "\n$lines";
        $this->endsWithLineBreak = true;
        fseek($this->file, 0, SEEK_END);
        $written = @fwrite($this->file, $text);
        if ($written !== strlen($text)) {
            throw new RuntimeException('cannot write the file of saved jobs; is its disk full?');
        }
    }

    /** Call before markOf(). */
    public function readMarks(): void
    {
        foreach ($this->lines() as $lineNumber => $line) {
            $index = array_search($line['mark'] ?? null, self::MARKS, true);
            if ($index !== false && is_array($line['numbers'] ?? null)) {
                $this->setMarks(array_filter($line['numbers'], [self::class, 'isNumber']), $index);
            } elseif (self::jobIn($line) !== null) {
                $this->jobCount++;
            } elseif (count($this->damagedLines) < 20) {
                $this->damagedLines[] = $lineNumber;
            }
        }
    }

    /** @param array<int> $numbers */
    private function setMarks(array $numbers, int $index): void
    {
        foreach ($numbers as $number) {
            if ($number >= strlen($this->marks)) {
                $this->marks = str_pad($this->marks, 2 * $number, "\0");
            }
            $this->marks[$number] = chr($index);
        }
    }

    private static function isNumber(mixed $number): bool
    {
        return is_int($number) && $number > 0 && $number < self::NUMBER_LIMIT;
    }

    /** As it was when the marks were read. */
    public function markOf(int $number): string
    {
        return self::MARKS[ord($this->marks[$number] ?? "\0")];
    }

    /** @return iterable<int, WaitingJob> By their numbers. */
    public function jobs(): iterable
    {
        foreach ($this->lines() as $line) {
            $job = self::jobIn($line);
            if ($job !== null) {
                yield $line['number'] => $job;
            }
        }
    }

    /** @param array<mixed> $line */
    private static function jobIn(array $line): ?WaitingJob
    {
        $encoded = $line['payload_base64'] ?? null;
        $body = is_string($encoded) ? base64_decode($encoded) : $line['payload'] ?? null;
        $texts = [$line['connection'] ?? null, $line['queue'] ?? null, $body];
        if (!self::isNumber($line['number'] ?? null) || array_filter($texts, 'is_string') !== $texts || $body === '') {
            return null;
        }
        $number = static fn (string $key): ?int => is_int($line[$key] ?? null) ? $line[$key] : null;
        $job = new WaitingJob($line['connection'], $line['queue'], $body, $number('due'));
        $job->attempts = $number('attempts');
        $job->createdAt = $number('created_at');

        return $job;
    }

    /**
     * Leaves out the master's line, empty lines, and a last line that a kill has cut short.
     *
     * @return iterable<int, array<mixed>> By line number. A line that is no JSON object is empty.
     */
    private function lines(): iterable
    {
        $offset = 0;
        $hasPassedHeader = false;
        for ($lineNumber = 1; true; $lineNumber++) {
            // Marks may have been added since the last line was read.
            if (ftell($this->file) !== $offset) {
                fseek($this->file, $offset);
            }
            $text = fgets($this->file);
            if ($text === false) {
                return;
            }
            $offset += strlen($text);
            $line = json_decode($text, true);
            $isWhole = str_ends_with($text, "\n");
            $this->endsWithLineBreak = $this->endsWithLineBreak && $isWhole;
            if ($hasPassedHeader && trim($text) !== '' && ($isWhole || is_array($line))) {
                yield $lineNumber => is_array($line) ? $line : [];
            }
            $hasPassedHeader = $hasPassedHeader || str_contains($text, '{');
        }
    }
}
