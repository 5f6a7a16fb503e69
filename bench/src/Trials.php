<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Each trial starts a contender on a fresh site, and returns figures under the keys of Report::MEASURES. */
final class Trials
{
    /** An export: about 50 MB of rows in PHP's heap, and 15 MB of XML outside it. It keeps nothing. */
    private const HEAVY_JOB = <<<'PHP'
        $rows = collect(range(1, 90_000))->map(fn ($id) => (object) ['id' => $id, 'note' => str_pad("$id", 80)]);
        $xml = simplexml_load_string('<rows>' . $rows->map(fn ($row) => "<row>$row->id</row>")->join('') . '</rows>');
        $this->hold('all-started');
        return count($xml);
        PHP;

    public function __construct(private Contender $contender)
    {
    }

    /** @return array<string, float> */
    public function latency(Site $site): array
    {
        $this->contender->start($site, ['default'], 1, $site->usesRedis() ? 32 : 4);
        $site->dispatch(['id' => 'job', 'count' => 31, 'every' => 0.25]);

        return ["latency $site->broker" => Report::median($site->waits('job', 31))];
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
        // The config was cached a moment ago, and a worker that starts so soon after keeps its own copy.
        sleep(2);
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
    public function heavy(Site $site): array
    {
        $this->contender->start($site, ['default'], 8, 8);
        $before = Process::megabytes($this->contender->processes($site));
        // Each job lasts until all eight have started, so that each worker gets one.
        $site->dispatch(['id' => 'heavy', 'count' => 8, 'do' => 'php', 'with' => self::HEAVY_JOB]);
        $site->entries('start', 'heavy', 8);
        touch("$site->root/all-started");
        $site->entries('end', 'heavy', 8);
        $site->closeRemote();
        sleep(8);
        $after = Process::megabytes($this->contender->processes($site));

        return ['before_heavy' => $before, 'after_heavy' => $after];
    }

    /**
     * The probe's memory is its RSS, since this process would take a share of its PSS.
     *
     * @return array<string, float>
     */
    public function idleDatabase(Site $site): array
    {
        $this->contender->start($site, ['a', 'b', 'c'], 0, 3);
        $site->await(static fn (): bool => $site->manager?->tree('/queue:work|template|history/') === []);
        sleep(2);
        $others = array_slice($this->contender->processes($site), 1);

        return ["probe_memory $site->broker" => Process::megabytes($others, 'Rss')];
    }

    /** @return array<string, float> */
    public function idleRequests(Site $site): array
    {
        $this->contender->start($site, ['default'], 1, 1);
        sleep(6);
        $before = $site->commands();
        sleep(15);
        $ownCommands = 1;

        return ['idle_commands' => ($site->commands() - $before - $ownCommands) / 15];
    }
}
