<?php

declare(strict_types=1);

namespace Drover\Bench;

/** What a pattern costs with 1,000 tenant queues among a million other keys. Each queue holds a job that is not due. */
final class Tenants
{
    private const SPAN = 20;

    public static function report(): void
    {
        echo "\n| Client tracking | Old queue found, s | New queue's job starts, ms | Master's CPU, ms/s";
        echo " | Redis's CPU, ms/s | Master's PSS, MB |\n|---|---|---|---|---|---|\n";
        foreach (['allowed' => true, 'refused' => false] as $name => $tracking) {
            vprintf("| %s | %.1f | %.0f | %.1f | %.1f | %.1f |\n", [$name, ...self::measure($tracking)]);
        }
    }

    /** @return list<float> */
    private static function measure(bool $tracking): array
    {
        $site = new Site();
        $redis = $site->redis();
        $redis->eval("for i = 1, 1e6 do redis.call('set', 'other:' .. i, 1) end");
        $redis->eval("for i = 1, 1e3 do redis.call('zadd', 'shop_queues:tenant-' .. i .. ':delayed', 3e9, '{}') end");
        $server = (int) ((array) $redis->info('server'))['process_id'];
        $tracking || $redis->rawCommand('ACL', 'SETUSER', 'default', '-client');
        for ($i = 0; $i < 20; $i++) {
            $site->dispatch(['id' => "old-$i", 'queue' => "tenant-old-$i"]);
        }
        $app = ['directory' => '.', 'pools' => ['main' => ['queues' => ['tenant-*']]]];
        $config = ['socket' => 'drover.sock', 'state_directory' => '.', 'apps' => ['shop' => $app]];
        file_put_contents("$site->root/drover.yaml", json_encode($config));
        $began = hrtime(true) / 1e9;
        $site->manager = $site->start(Contender::drover(), 'run');
        $master = $site->manager->pid;
        $found = $site->entries('start', 'old', 20)[19]['at'] - $began;
        sleep(self::SPAN);
        $cpu = [Process::cpu([$master], self::SPAN), Process::cpu([$server], self::SPAN)];
        for ($i = 0; $i < 9; $i++) {
            $site->dispatch(['id' => "new-$i", 'queue' => "tenant-new-$i", 'every' => 0.5]);
        }

        return [$found, Report::median($site->waits('new', 9)), ...$cpu, Process::megabytes([$master])];
    }
}
