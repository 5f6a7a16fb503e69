<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** Drover, with only keys that every release has. */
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
            $this->site->run($this->binary, '-c', "{$this->site->root}/drover.yaml", 'restart');
        } else {
            $web->restartQueue();
        }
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
        $config = ['socket' => "$root/drover.sock", 'state_directory' => $root, 'apps' => ['shop' => $app]];
        file_put_contents("$root/drover.yaml", json_encode($config, JSON_UNESCAPED_SLASHES));

        return [$this->binary, '-c', "$root/drover.yaml", 'run'];
    }
}
