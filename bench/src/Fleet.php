<?php

declare(strict_types=1);

namespace Drover\Bench;

/** What a fleet costs Redis: real masters, each with a stand-in worker, in a pool with a fleet_max_workers. */
final class Fleet
{
    private const SPAN = 10;

    public static function report(): void
    {
        echo "\n| Hosts | Scripts a second | Commands a second | For each host | Redis's CPU, ms/s |";
        echo "\n|---|---|---|---|---|\n";
        // PHP frees variables in this order, so the masters end before the site removes their directory.
        $masters = [];
        $site = new Site();
        $redis = $site->redis();
        $count = static fn (): array => [
            (int) substr(((array) $redis->info('commandstats'))['cmdstat_eval'], strlen('calls=')),
            (int) ((array) $redis->info('stats'))['total_commands_processed'],
        ];
        foreach ([10, 50, 200] as $hosts) {
            while (count($masters) < $hosts) {
                $masters[] = self::start($site, count($masters));
            }
            $site->await(static fn (): bool => $redis->zCard('q:drover:1:shop:hosts') === $hosts);
            sleep(5);
            $before = $count();
            $cpu = Process::cpu([(int) ((array) $redis->info('server'))['process_id']], self::SPAN);
            $rate = static fn (int $now, int $then): float => ($now - $then) / self::SPAN;
            [$scripts, $all] = array_map($rate, $count(), $before);
            printf("| %d | %.0f | %.0f | %.1f | %.1f |\n", $hosts, $scripts, $all, $all / $hosts, $cpu);
        }
    }

    private static function start(Site $site, int $number): Process
    {
        $app = [
            'directory' => '.',
            'share_opcache' => false,
            'php' => ['php', '-n', __DIR__ . '/stand-in.php'],
            'env' => ['PORT' => $site->port, 'SOCKET' => "$number.sock"],
            'fleet' => true,
            'pools' => ['main' => ['queues' => 'default', 'fleet_max_workers' => 5]],
        ];
        $config = ['socket' => "$number.sock", 'state_directory' => '.', 'apps' => ['shop' => $app]];
        file_put_contents("$site->root/$number.yaml", json_encode($config));

        return $site->start(Contender::drover(), 'run', '-c', "$number.yaml");
    }
}
