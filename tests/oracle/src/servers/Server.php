<?php

declare(strict_types=1);

namespace Drover\Oracle;

use Drover\Bench\Process;
use RuntimeException;

/** A started server that has said that it is ready. */
final class Server
{
    public readonly Process $process;

    /** @param list<string> $command */
    public function __construct(array $command, string $directory, string $log, string $ready)
    {
        file_put_contents($log, '');
        $this->process = new Process($command, $directory, $log);
        $isReady = static fn (): bool => str_contains((string) file_get_contents($log), $ready);
        Wait::for($command[0], fn (): bool => $isReady() || !$this->process->isRunning());
        if (!$isReady()) {
            throw new RuntimeException("$command[0] did not start: " . file_get_contents($log));
        }
    }

    public function stop(int $signal): void
    {
        posix_kill($this->process->pid, $signal);
        Wait::for('a server to stop', fn (): bool => !$this->process->isRunning());
    }
}
