<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** A run reports in a file and not on a channel, so that it needs no master until its end. */
final class ReportFile
{
    public string $path;
    private int|false $pid;

    public function __construct()
    {
        $this->path = Channel::runtimeFile('report');
        $this->pid = getmypid();
    }

    /**
     * @param array<string, mixed> $fields
     * @return bool whether it has been written
     */
    public function add(string $type, array $fields = []): bool
    {
        // A process that a task has forked must not report for the run.
        if (getmypid() !== $this->pid || !is_file($this->path)) {
            return false;
        }
        $line = Channel::encode(['type' => $type] + $fields);

        return @file_put_contents($this->path, $line, FILE_APPEND) === strlen($line);
    }
}
