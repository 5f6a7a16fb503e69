<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Bad days, under Drover and under tuned Horizon. Each returns figures under the keys of Report::MEASURES. */
final class Incidents
{
    public const TRIALS = ['outage', 'throttled', 'badRelease', 'stoppedClass'];

    private const CLASS_NAME = 'App\Jobs\ChargeTask';
    private const OUTAGE_SECONDS = 300;

    private bool $isDrover;

    public function __construct(private Contender $contender)
    {
        $this->isDrover = $contender->kind === 'drover';
    }

    /** @return array<string, float> */
    public function outage(Site $site): array
    {
        $this->contender->start($site, ['default'], 1, 10, ['breaker' => true]);
        $backAt = time() + self::OUTAGE_SECONDS;
        $jobs = ['id' => 'job', 'kind' => 'Charge', 'count' => 5000, 'tries' => 1];
        $site->dispatch($jobs + ['do' => 'throwUntil', 'with' => 'mended']);
        while (time() < $backAt && $site->count('failed', 'job') < 5000) {
            sleep(1);
        }
        touch("$site->root/mended");
        $site->await(static fn (): bool => $site->count('failed', 'job') + $site->count('end', 'job') === 5000);

        return ['outage_failed' => $site->count('failed', 'job')];
    }

    /**
     * Under Horizon each job asks Laravel's limiter, and releases itself for a second if that refuses.
     *
     * @return array<string, float>
     */
    public function throttled(Site $site): array
    {
        $this->contender->start($site, ['default'], 1, 10, ['jobs' => [self::CLASS_NAME => ['rate' => '10/s']]]);
        $run = '\App\Journal::write("allowed", $this->task->id)';
        $code = $this->isDrover ? "$run;" : 'app("redis")->throttle("api")->block(0)->allow(10)->every(1)'
            . "->then(fn () => $run, fn () => \$this->task->release(1));";
        $jobs = ['id' => 'job', 'kind' => 'Charge', 'count' => 160, 'tries' => 1000];
        $site->dispatch($jobs + ['do' => 'php', 'with' => $code]);
        $times = array_column($site->entries('allowed', 'job', 160), 'at') ?: [0];

        // At the full rate, the last ten start 15 s after the first.
        return [
            'throttled_releases' => $site->count('start', 'job') - 160,
            'throttled_rate' => 100 * 15 / (max($times) - min($times)),
        ];
    }

    /** @return array<string, float> */
    public function badRelease(Site $site): array
    {
        $code = 'usleep(20000); throw_if(\App\Provider::$release === "bad", new \LogicException("no such column"));';
        $job = ['kind' => 'Charge', 'tries' => 1, 'do' => 'php', 'with' => $code];
        symlink($site->root, "$site->root/current");
        $this->contender->start($site, ['default'], 10, 10, ['directory' => 'current']);
        $site->dispatch(['id' => 'before', 'count' => 50] + $job);
        $site->entries('end', 'before', 50);
        $site->dispatch(['id' => 'job', 'count' => 1500, 'every' => 0.01] + $job, fn () => $this->deployBadly($site));
        $site->await(static fn (): bool => $site->count('failed', 'job') + $site->count('end', 'job') === 1500);

        return ['release_failed' => $site->count('failed', 'job')];
    }

    private function deployBadly(Site $site): void
    {
        $release = $this->isDrover ? "$site->root/bad" : $site->root;
        if ($this->isDrover) {
            mkdir($release);
            $site->run('cp', '-a', '-t', $release, ...Site::FILES);
            symlink($release, "$site->root/next");
            rename("$site->root/next", "$site->root/current");
        }
        file_put_contents("$release/release.php", "<?php return 'bad';");
        if ($this->isDrover) {
            $site->run(Contender::drover(), 'restart', '--watch', '60s');
        } else {
            $this->contender->deploy($site);
        }
    }

    /**
     * Horizon can stop a class only by pausing its supervisor.
     *
     * @return array<string, float>
     */
    public function stoppedClass(Site $site): array
    {
        $this->contender->start($site, ['default'], 1, 10);
        if (!$this->isDrover) {
            $site->run('php', 'artisan', 'horizon:pause');
            sleep(5);
            $site->dispatch(['id' => 'other', 'count' => 20, 'every' => 0.25]);

            return ['others_started' => $site->count('start', 'other')];
        }
        $site->run(Contender::drover(), 'pause');
        $site->dispatch(['php' => 'app("db")->transaction(function () {'
            . ' for ($i = 0; $i < 100000; $i++) { app("queue")->push(new ChargeTask("held-$i")); } });']);
        $site->dispatch(['id' => 'first']);
        $site->run(Contender::drover(), 'pause', '--class', self::CLASS_NAME);
        $began = hrtime(true) / 1e9;
        $site->run(Contender::drover(), 'resume');
        $setAside = $site->entries('start', 'first')[0]['at'] - $began;
        sleep(5);
        $cpu = Process::cpu([...$this->contender->processes($site), $site->serverPid()], 10);
        $site->dispatch(['id' => 'other', 'count' => 20, 'every' => 0.25]);
        $longestWait = max($site->waits('other', 20) ?: [0]);

        return [
            'others_started' => $site->count('start', 'other'),
            'set_aside' => $setAside,
            'others_wait' => $longestWait,
            'held_cpu' => $cpu,
        ];
    }
}
