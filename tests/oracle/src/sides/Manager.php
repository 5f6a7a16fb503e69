<?php

declare(strict_types=1);

namespace Drover\Oracle;

use Closure;
use Drover\Bench\Process;

/** What keeps a side's workers running. */
abstract class Manager
{
    private ?Process $process = null;
    /** @var array<int, string> what a killed manager left running: when each pid began */
    private array $orphans = [];

    /** @param array<string, mixed> $settings */
    public function __construct(protected Site $site, protected array $settings)
    {
    }

    public function __destruct()
    {
        $this->end();
    }

    /** How many workers it runs while no job waits. */
    abstract public function idleWorkers(): int;

    /** Ends a deploy, by `restart` or `queue:restart`. */
    abstract public function restartWorkers(string $how, WebTier $web): void;

    /** Runs the action while every class is paused, if the case asks for that and this manager can. */
    public function duringPause(Closure $action): void
    {
        $action();
    }

    /** @return list<string> the command, once its file is written */
    abstract protected function prepare(): array;

    public function start(): void
    {
        $this->process = new Process($this->prepare(), $this->site->root, "{$this->site->root}/manager.log");
    }

    public function isRunning(): bool
    {
        return $this->process?->isRunning() ?? false;
    }

    public function signal(int $signal): void
    {
        if (!$this->isRunning()) {
            return;
        }
        foreach ($signal === SIGKILL ? $this->process->tree() : [] as $pid) {
            $this->orphans[$pid] = Pid::birth($pid);
        }
        posix_kill($this->process->pid, $signal);
    }

    /** Kills it and all of its workers. */
    public function end(): void
    {
        $this->process = null;
        foreach (array_filter($this->orphans) as $pid => $birth) {
            if (Pid::birth($pid) === $birth) {
                posix_kill($pid, SIGKILL);
            }
        }
        $this->orphans = [];
    }
}
