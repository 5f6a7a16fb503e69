<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * A worker's second file, which the master reads only when an operator asks about the running job.
 *
 * Its first line says what the job is waiting on, or is empty. At BODY_OFFSET a line gives the job's number and length,
 * and its body follows. A worker whose master has gone leaves its last job's two messages at the start instead.
 */
final class Details
{
    private const BODY_OFFSET = 4096;
    private const BODY_LIMIT = 16 << 20;

    /** @var resource|false */
    private $file;

    public function __construct()
    {
        $this->file = @fopen(Channel::runtimeFile('details'), 'ce');
    }

    /** @param array<string, mixed> $activity */
    public function writeActivity(array $activity): void
    {
        $line = Channel::encode($activity);
        $this->write(0, strlen($line) <= self::BODY_OFFSET ? $line : "\n");
    }

    public function clearActivity(): void
    {
        $this->write(0, "\n");
    }

    public function writeBody(int $number, string $body): void
    {
        if (strlen($body) <= self::BODY_LIMIT) {
            $this->write(self::BODY_OFFSET, Channel::encode(['number' => $number, 'length' => strlen($body)]) . $body);
        }
    }

    public function writeLastJob(string $messages): void
    {
        $this->write(0, $messages);
    }

    private function write(int $offset, string $text): void
    {
        if (is_resource($this->file) && fseek($this->file, $offset) === 0) {
            @fwrite($this->file, $text);
        }
    }
}
