<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * A worker's file with its ready message, its job's message, the reservation's ticket, and the latest message about
 * the attempt. The master reads it only to renew or hand back a reservation, and so can the next master.
 *
 * An empty record means that no job can be running. One of a single byte, which takes no disk space, means that the
 * record cannot be kept.
 */
final class Record
{
    /** @var resource|false */
    private $file;
    private string $readyLine = '';
    private int $jobOffset = 0;
    private int $attemptOffset = 0;

    public function __construct()
    {
        $this->file = @fopen(Channel::file('job'), 'we');
    }

    public function begin(string $readyLine): void
    {
        $this->readyLine = $readyLine;
        $this->keepJob('');
    }

    /** False if the record cannot be written, as on a full disk. */
    public function keepJob(string $entry): bool
    {
        $entry = $this->jobOffset === 0 ? $this->readyLine . $entry : $entry;
        $this->attemptOffset = $this->jobOffset + strlen($entry);
        $kept = $this->write($this->jobOffset, $entry);
        $this->jobOffset = $kept ? strlen($this->readyLine) : 0;

        return $kept;
    }

    public function keepAttempt(string $line): void
    {
        if ($this->jobOffset > 0 && !$this->write($this->attemptOffset, $line)) {
            $this->jobOffset = 0;
        }
    }

    /** So that a later master takes this worker's exit for no crash. */
    public function clear(): void
    {
        if (is_resource($this->file)) {
            @ftruncate($this->file, 0);
        }
    }

    private function write(int $offset, string $text): bool
    {
        if (!is_resource($this->file)) {
            return false;
        }
        $kept = fseek($this->file, $offset) === 0 && @fwrite($this->file, $text) === strlen($text);
        if (!$kept) {
            @ftruncate($this->file, 1);
        }

        return $kept;
    }
}
