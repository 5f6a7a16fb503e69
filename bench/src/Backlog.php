<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Counts 200,000 waiting jobs, deletes every other one, and restores them. */
final class Backlog
{
    private const JOBS = 200_000;
    private const CLASS_NAME = 'App\Jobs\ChargeTask';

    public static function report(): void
    {
        echo "\n| Broker | Count, s | Delete, s | Restore, s | Longest command in Redis, ms | PHP's peak, MB |\n";
        echo "|---|---|---|---|---|---|\n";
        foreach (['Redis' => 'defaults', 'SQLite' => 'SQLite'] as $broker => $tuning) {
            $figures = self::measure(new Contender('Drover', 'drover', $tuning));
            vprintf("| $broker | %.1f | %.1f | %.1f | %.1f | %.0f |\n", $figures);
        }
    }

    /** @return list<float> */
    private static function measure(Contender $contender): array
    {
        $site = $contender->site();
        $contender->start($site, ['default'], 1, 1);
        $site->run(Contender::drover(), 'pause');
        $site->dispatch(['php' => 'app("db")->transaction(function () { for ($i = 0; $i < ' . self::JOBS . '; $i++) {'
            . ' app("queue")->push($i % 2 ? new ChargeTask("job-$i") : new Task("job-$i")); } });']);
        $redis = $site->redis();
        $redis->rawCommand('config', 'set', 'slowlog-log-slower-than', '1000');
        $redis->rawCommand('config', 'set', 'slowlog-max-len', '100000');

        $peak = 0;
        $time = static function (string ...$words) use ($site, &$peak): float {
            $began = hrtime(true);
            $command = $site->start(Contender::drover(), 'jobs', ...$words);
            $site->await(static function () use ($site, $command, &$peak): bool {
                $peak = max($peak, Process::megabytes($site->manager?->tree('/store request/') ?? []));

                return !$command->isRunning();
            });

            return (hrtime(true) - $began) / 1e9;
        };
        $count = $time('count');
        $delete = $time('delete', '--all', '--class', self::CLASS_NAME, '--yes');
        $site->awaitLog('deleted ' . self::JOBS / 2 . ' jobs');
        $restore = $time('restore', (glob("$site->root/deleted/*") ?: [''])[0]);
        $site->awaitLog('restored ' . self::JOBS / 2 . ' jobs');
        $microseconds = array_column((array) $redis->rawCommand('slowlog', 'get', '100000'), 2);

        return [$count, $delete, $restore, max([0, ...$microseconds]) / 1000, $peak];
    }
}
