<?php

declare(strict_types=1);

namespace Drover\Bench;

/**
 * One way to run workers: `drover`, `supervisor` or `horizon`, at its `defaults`, `tuned` or `blocking`. Supervisor can
 * also be `quiet`, which is blocking with opcache on and with no line for a job.
 */
final class Contender
{
    private const WORKER = '/^\S*php\S* (-d \S+ )?\S*artisan (queue|horizon):work/';

    public function __construct(public string $name, public string $kind, private string $tuning = 'defaults')
    {
    }

    public static function drover(): string
    {
        return (string) getenv('DROVER_BENCH_BINARY');
    }

    public function site(string $broker = Site::REDIS): Site
    {
        $blocks = in_array($this->tuning, ['blocking', 'quiet'], true);
        $settings = $blocks ? ['queue.connections.redis.block_for' => 5] : [];
        $app = $this->kind === 'horizon' ? 'bench-horizon' : 'bench-app';
        $site = new Site($this->tuning === 'SQLite' ? 'SQLite' : $broker, $settings, $app);
        if ($this->tuning === 'no tracking') {
            $site->redis()->rawCommand('ACL', 'SETUSER', 'default', '-client');
        }

        return $site;
    }

    /**
     * Returns once the least number of workers has booted. Supervisor cannot scale, and so runs the most; Horizon keeps
     * at least one for each queue.
     *
     * @param list<string> $queues
     * @param array<string, mixed> $appKeys For Drover's file.
     */
    public function start(Site $site, array $queues, int $least, int $most, array $appKeys = []): void
    {
        $site->manager = match ($this->kind) {
            'drover' => $this->startDrover($site, $queues, $least, $most, $appKeys),
            'horizon' => $this->startHorizon($site, $queues, $least, $most),
            default => $this->startSupervisor($site, $queues, $most),
        };
        $expected = $this->kind === 'supervisor' ? $most : max($least, $this->kind === 'horizon' ? count($queues) : 1);
        $site->await(fn (): bool => count($this->workers($site)) >= $expected);
        // Many workers that poll keep a host somewhat busy for good.
        $site->await(fn (): bool => Process::cpu($site->manager?->tree() ?? [], 1) < 100 + 2 * $expected, 0);
    }

    /** @return list<int> */
    public function workers(Site $site): array
    {
        return $site->manager?->tree(self::WORKER) ?? [];
    }

    public function deploy(Site $site): void
    {
        $site->run(...match ($this->kind) {
            'drover' => [self::drover(), 'restart'],
            'horizon' => ['php', 'artisan', 'horizon:terminate'],
            default => ['php', 'artisan', 'queue:restart'],
        });
    }

    /** A database has no `block_for`, so a worker must sleep there. */
    private function sleep(Site $site): int
    {
        return ['defaults' => 3, 'tuned' => 1][$this->tuning] ?? ($site->usesRedis() ? 0 : 1);
    }

    /**
     * @param list<string> $queues
     * @param array<string, mixed> $appKeys
     */
    private function startDrover(Site $site, array $queues, int $least, int $most, array $appKeys): Process
    {
        // The two timeouts are cut from 30 s and 5 min only so that a long idle spell need not be waited for.
        $pool = ['queues' => $queues, 'min_workers' => $least, 'max_workers' => $most, 'idle_timeout' => '1s'];
        $app = $appKeys + ['directory' => '.', 'pools' => ['main' => $pool]];
        $app['php'] = $this->tuning === 'no FFI' ? ['php', '-d', 'ffi.enable=0'] : 'php';
        $app['template_timeout'] = count($queues) > 1 ? '1s' : '5m';
        $config = ['socket' => 'drover.sock', 'state_directory' => '.', 'apps' => ['shop' => $app]];
        $config += $this->tuning === 'http' ? ['http' => ['listen' => Site::freePort()]] : [];
        $config['history'] = ['no history' => false, 'large history' => ['max_size' => '4G']][$this->tuning] ?? true;
        file_put_contents("$site->root/drover.yaml", json_encode($config));

        return $site->start(self::drover(), 'run');
    }

    /** @param list<string> $queues */
    private function startSupervisor(Site $site, array $queues, int $count): Process
    {
        $list = implode(',', $queues);
        [$opcache, $quiet] = $this->tuning === 'quiet' ? ['-d opcache.enable_cli=1', '--quiet'] : ['', ''];
        file_put_contents("$site->root/supervisord.conf", <<<INI
            [supervisord]
            nodaemon=true
            logfile=$site->root/supervisord.log
            pidfile=$site->root/supervisord.pid
            [program:worker]
            command=php $opcache artisan queue:work --queue=$list --sleep={$this->sleep($site)} $quiet
            process_name=%(process_num)d
            numprocs=$count
            autorestart=true
            stopwaitsecs=3600
            redirect_stderr=true
            stdout_logfile=$site->root/worker.log
            INI);

        return $site->start('supervisord', '-c', 'supervisord.conf');
    }

    /** @param list<string> $queues */
    private function startHorizon(Site $site, array $queues, int $least, int $most): Process
    {
        $tuned = $this->tuning !== 'defaults';
        $supervisor = [
            'connection' => 'redis',
            'queue' => $queues,
            'balance' => $least === $most ? 'simple' : 'auto',
            'minProcesses' => 1,
            'maxProcesses' => $most,
            'balanceMaxShift' => $tuned ? $most : 1,
            'balanceCooldown' => $tuned ? 1 : 3,
            'sleep' => $this->sleep($site),
        ];
        $config = ['fast_termination' => $tuned, 'defaults' => [], 'environments' => ['*' => ['main' => $supervisor]]];
        file_put_contents("$site->root/config/horizon.php", '<?php return ' . var_export($config, true) . ';');
        $site->run('php', 'artisan', 'config:cache');

        // A deploy ends Horizon, so something has to start it again, and to take in what `fast_termination` leaves.
        $loop = 'import ctypes, subprocess; ctypes.CDLL(None).prctl(36, 1)' . "\n"
            . 'while True: subprocess.run(["php", "artisan", "horizon"])';

        return $site->start('python3', '-c', $loop);
    }

    /** @return list<int> the processes that count towards its memory and CPU */
    public function processes(Site $site): array
    {
        return array_slice($site->manager?->tree() ?? [], $this->kind === 'horizon' ? 1 : 0);
    }
}
