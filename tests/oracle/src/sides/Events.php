<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** What happens to a side. Each event strikes, lasts for its seconds, and is undone. */
final class Events
{
    public function __construct(
        private Site $site,
        private RedisServer $redis,
        private Manager $manager,
        private WebTier $web,
    ) {
    }

    /** @param array<string, mixed> $round */
    public function strike(array $round): void
    {
        match ($round['event']) {
            'kill-worker' => $this->signalHeld($round['name'], SIGKILL),
            'term-worker' => $this->signalHeld($round['name'], SIGTERM),
            'freeze-manager' => $this->manager->signal(SIGSTOP),
            'kill-manager' => $this->manager->signal(SIGKILL),
            'stop-manager' => $this->manager->signal(SIGTERM),
            'deploy-symlink' => $this->site->deployBySymlink(),
            'deploy-in-place' => $this->site->deployInPlace(),
            'redis-down' => $this->redis->stop(),
            'redis-frozen', 'redis-frozen-at-pop' => $this->redis->signal(SIGSTOP),
            'redis-full' => $this->redis->set('maxmemory', '1'),
            'redis-refusing' => $this->redis->set('min-replicas-to-write', '1'),
            default => null,
        };
    }

    /** @param array<string, mixed> $round */
    public function undo(array $round): void
    {
        match ($round['event']) {
            'freeze-manager' => $this->manager->signal(SIGCONT),
            'kill-manager', 'stop-manager' => $this->replaceManager(),
            'deploy-symlink', 'deploy-in-place' => $this->manager->restartWorkers($round['restart'], $this->web),
            'redis-down' => $this->restartRedis(),
            'redis-frozen', 'redis-frozen-at-pop' => $this->redis->signal(SIGCONT),
            'redis-full' => $this->redis->set('maxmemory', '0'),
            'redis-refusing' => $this->redis->set('min-replicas-to-write', '0'),
            default => null,
        };
    }

    private function signalHeld(string $round, int $signal): void
    {
        foreach ($this->web->ledger->find('held', $round) as $entry) {
            // It may have timed out while it was held, and its id may be another's by now.
            if (str_starts_with((string) @readlink("/proc/$entry[pid]/cwd"), "{$this->site->root}/")) {
                posix_kill($entry['pid'], $signal);
            }
        }
    }

    private function replaceManager(): void
    {
        Wait::for('the manager to stop', fn (): bool => !$this->manager->isRunning());
        $this->manager->start();
    }

    private function restartRedis(): void
    {
        $this->redis->start();
        $this->web->reconnect();
    }
}
