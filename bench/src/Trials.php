<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Each trial starts a contender on a fresh site, and returns figures under the keys of Report::MEASURES. */
final class Trials
{
    public function __construct(private Contender $contender)
    {
    }

    /** @return array<string, float> */
    public function latency(Site $site): array
    {
        $this->contender->start($site, ['default'], 1, 32);
        $site->dispatch(['id' => 'job', 'count' => 31, 'every' => 0.25]);

        return ['latency' => Report::median($site->waits('job', 31))];
    }

    /** @return array<string, float> */
    public function zero(Site $site): array
    {
        for ($boots = [], $i = 0; $i < 7; $i++) {
            $site->dispatch(['id' => "plain$i"]);
            $began = hrtime(true) / 1e9;
            $site->run('php', 'artisan', 'queue:work', '--once');
            $boots[] = 1000 * ($site->entries('start', "plain$i")[0]['at'] - $began);
        }
        $this->contender->start($site, ['default'], 0, 32);
        for ($i = 0; $i < 7; $i++) {
            $site->await(fn (): bool => $this->contender->workers($site) === []);
            $site->dispatch(['id' => "zero$i"]);
            $site->entries('end', "zero$i");
        }

        return ['zero' => Report::median($site->waits('zero', 7)), 'boot' => Report::median($boots)];
    }

    /** @return array<string, float> */
    public function burst(Site $site): array
    {
        $this->contender->start($site, ['default'], 0, 32);
        $site->await(fn (): bool => $this->contender->kind !== 'drover' || $this->contender->workers($site) === []);
        $site->dispatch(['id' => 'job', 'count' => 1000, 'do' => 'sleep', 'with' => 0.2]);
        $first = min(array_column($site->entries('start', 'job'), 'dispatched') ?: [0]);
        $last = max(array_column($site->entries('end', 'job', 1000), 'at') ?: [0]);
        // Long jobs then bring every contender to 32 workers, and keep it there.
        $site->dispatch(['id' => 'held', 'count' => 32, 'do' => 'sleep', 'with' => 55]);
        $site->dispatch(['id' => 'backlog', 'count' => 300, 'do' => 'sleep', 'with' => 55]);
        $site->entries('start', 'held', 32);
        $site->closeRemote();

        return ['burst' => $last - $first, 'busy_memory' => Process::megabytes($this->contender->processes($site))];
    }

    /** @return array<string, float> */
    public function idle(Site $site): array
    {
        $this->contender->start($site, ['a', 'b', 'c'], 0, 3);
        $others = static fn (): array => $site->manager?->tree('/^(?!drover serve-dashboard)/') ?? [];
        $site->await(fn (): bool => $this->contender->kind !== 'drover' || count($others()) === 1);
        $all = $this->contender->processes($site);
        $managers = array_values(array_diff($all, $this->contender->workers($site)));

        return ['idle_cpu' => Process::cpu($managers, 8), 'idle_memory' => Process::megabytes($all)];
    }

    /** @return array<string, float> */
    public function deploy(Site $site): array
    {
        $this->contender->start($site, ['default'], 4, 4);
        $site->dispatch(['id' => 'warm', 'count' => 3, 'do' => 'sleep', 'with' => 0.2]);
        $site->dispatch(['id' => 'long', 'do' => 'sleep', 'with' => 6]);
        $site->entries('start', 'long');
        $site->dispatch(['id' => 'short', 'count' => 70, 'every' => 0.1], function () use ($site): void {
            sleep(1);
            $this->contender->deploy($site);
        });

        return ['deploy' => max($site->waits('short', 70) ?: [0])];
    }

    /** @return array<string, float> */
    public function throughput(Site $site): array
    {
        $count = 6000;
        $site->dispatch(['id' => 'first']);
        $site->dispatch(['count' => $count]);
        $site->dispatch(['id' => 'last']);
        $writes = $site->writes();
        $this->contender->start($site, ['default'], 1, 1);
        $seconds = $site->entries('start', 'last')[0]['at'] - $site->entries('end', 'first')[0]['at'];

        return ['throughput' => $count / $seconds, 'writes' => ($site->writes() - $writes) / ($count + 2)];
    }
}
