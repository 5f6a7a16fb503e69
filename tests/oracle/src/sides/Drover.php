<?php

declare(strict_types=1);

namespace Drover\Oracle;

use Closure;

/** Drover. Unless a case has a `hold`, it gets only keys that every release has. */
final class Drover extends Manager
{
    /** @param array<string, mixed> $settings */
    public function __construct(Site $site, array $settings, private string $binary)
    {
        parent::__construct($site, $settings);
    }

    public function idleWorkers(): int
    {
        return $this->settings['from_zero'] ? 0 : $this->settings['workers'];
    }

    public function restartWorkers(string $how, WebTier $web): void
    {
        if ($how === 'restart') {
            $this->command('restart');
        } else {
            $web->restartQueue();
        }
    }

    public function duringPause(Closure $action): void
    {
        if ($this->settings['hold'] !== 'pause') {
            $action();

            return;
        }
        Wait::for('the master', fn (): bool => file_exists("{$this->site->root}/drover.sock"));
        $this->command('pause', '--class', '*');
        $action();
        // Long enough for the jobs to be set aside. The case is as valid if they are not.
        usleep(600_000);
        $this->command('resume', '--class', '*');
    }

    private function command(string ...$words): void
    {
        $this->site->run($this->binary, '-c', "{$this->site->root}/drover.yaml", ...$words);
    }

    protected function prepare(): array
    {
        $root = $this->site->root;
        $pool = ['min_workers' => $this->idleWorkers(), 'max_workers' => $this->settings['workers']];
        $pool += array_intersect_key(
            $this->settings,
            array_flip(['tries', 'timeout', 'sleep', 'kill_grace', 'pop_timeout']),
        );
        $app = ['directory' => "$root/current", 'user' => Site::user(), 'pools' => ['main' => $pool]];
        $app += match ($this->settings['hold']) {
            'rate' => ['jobs' => ['*' => ['rate' => '3/500ms']]],
            'max_running' => ['jobs' => ['*' => ['max_running' => $this->settings['workers']]]],
            'breaker' => ['breaker' => ['failures' => 1, 'retry' => '200ms', 'max_retry' => '1s']],
            default => [],
        };
        $config = ['socket' => "$root/drover.sock", 'state_directory' => $root, 'apps' => ['shop' => $app]];
        file_put_contents("$root/drover.yaml", json_encode($config, JSON_UNESCAPED_SLASHES));

        return [$this->binary, '-c', "$root/drover.yaml", 'run'];
    }
}
