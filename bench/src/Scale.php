<?php

declare(strict_types=1);

namespace Drover\Bench;

/** The master alone, with many stand-in workers or many queues. */
final class Scale
{
    public static function report(): void
    {
        echo "\n| Workers | Queues | Master's CPU, ms/s | Master's PSS, MB | `drover status`, ms |\n";
        echo "|---|---|---|---|---|\n";
        foreach ([[100, 1], [1000, 1], [1, 100], [1, 1000], [1000, 1000]] as [$workers, $queues]) {
            vprintf("| %d | %d | %.2f | %.1f | %.1f |\n", [$workers, $queues, ...self::measure($workers, $queues)]);
        }
    }

    /** @return list<float> */
    private static function measure(int $workers, int $queues): array
    {
        $site = new Site();
        $names = array_map(static fn (int $number): string => "queue$number", range(1, $queues));
        $app = [
            'directory' => '.',
            'share_opcache' => false,
            'php' => ['php', '-n', __DIR__ . '/stand-in.php'],
            'env' => ['PORT' => $site->port],
            'pools' => ['main' => ['workers' => $workers, 'queues' => $names]],
        ];
        $config = ['socket' => 'drover.sock', 'state_directory' => '.', 'apps' => ['shop' => $app]];
        file_put_contents("$site->root/drover.yaml", json_encode($config));
        $site->manager = $site->start(Contender::drover(), 'run');
        $master = $site->manager->pid;
        $status = static fn (): string => (string) shell_exec(
            sprintf('%s --socket %s/drover.sock status 2>&1', escapeshellarg(Contender::drover()), $site->root),
        );
        $site->await(static fn (): bool => substr_count($status(), ' idle ') === $workers, 1);
        $cpu = Process::cpu([$master], 6);
        for ($times = [], $i = 0; $i < 9; $i++) {
            $began = hrtime(true);
            $status();
            $times[] = (hrtime(true) - $began) / 1e6;
        }

        return [$cpu, Process::megabytes([$master]), Report::median($times)];
    }
}
