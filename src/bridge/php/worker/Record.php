<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * A worker's file, which holds its ready message, its job's message, the reservation's ticket, and the latest message
 * about the attempt. The master reads it only to renew or hand back a reservation, and so can the next master.
 *
 * An empty record means that no job can be running. A record of a single byte means that writing to it has failed.
 * Truncating it to that length takes no disk space, so it works on a full disk.
 */
final class Record
{
    /** @var resource|false */
    private $file;
    private string $readyLine = '';
    /** Where a job's message starts. It is 0 while the ready message has still to be written. */
    private int $jobOffset = 0;
    private int $attemptOffset = 0;

    public function __construct()
    {
        $this->file = @fopen(Channel::runtimeFile('job'), 'we');
    }

    public function begin(string $readyLine): void
    {
        $this->readyLine = $readyLine;
        $this->writeJob('');
    }

    /** False if the record cannot be written, as on a full disk. */
    public function writeJob(string $entry): bool
    {
        $entry = $this->jobOffset === 0 ? $this->readyLine . $entry : $entry;
        $this->attemptOffset = $this->jobOffset + strlen($entry);
        $written = $this->write($this->jobOffset, $entry);
        $this->jobOffset = $written ? strlen($this->readyLine) : 0;

        return $written;
    }

    public function writeAttempt(string $line): void
    {
        if ($this->jobOffset === 0) {
            return;
        }
        $written = $this->write($this->attemptOffset, $line);
        if (!$written) {
            $this->jobOffset = 0;
        }
    }

    /** Empties the record, so that a later master does not take this worker's exit for a crash. */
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
        $written = fseek($this->file, $offset) === 0;
        if ($written) {
            $length = @fwrite($this->file, $text);
            $written = $length === strlen($text);
        }
        if (!$written) {
            @ftruncate($this->file, 1);
        }

        return $written;
    }
}
