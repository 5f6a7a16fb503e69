<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** One side's Redis, and the faults that it can have. */
final class RedisServer
{
    public readonly Port $port;
    private Server $server;

    public function __construct(private Site $site)
    {
        $this->port = new Port();
        $this->start();
    }

    public function start(): void
    {
        // With a save point, it saves when it is stopped.
        $command = ['redis-server', '--bind', '127.0.0.1', '--port', "{$this->port->number}", '--save', '86400 1'];
        $this->server = new Server($command, $this->site->root, "{$this->site->root}/redis.log", 'Ready to accept');
    }

    public function stop(): void
    {
        $this->server->stop(SIGTERM);
    }

    public function signal(int $signal): void
    {
        posix_kill($this->server->process->pid, $signal);
    }

    public function set(string $name, string $value): void
    {
        $client = ['redis-cli', '-e', '-h', '127.0.0.1', '-p', "{$this->port->number}"];
        $this->site->run(...$client, ...['CONFIG', 'SET', $name, $value]);
    }
}
