<?php

declare(strict_types=1);

namespace Drover\Bench;

use RuntimeException;

/** What the history costs, and how quickly it is searched among 5 million attempts. */
final class History
{
    private const ATTEMPTS = 5_000_000;
    private const IN_BATCH = 10_000;
    private const DAYS = 6;
    private const PAIRS = 7;
    private const SETTINGS = ['enabled' => true, 'keep' => 7 * 86_400, 'max_size' => 4 << 30];

    public static function report(): void
    {
        self::onOneCore(static fn () => self::reportCost());
        self::reportSearches();
    }

    /**
     * With a core to spare, the writer's work costs a worker nothing. It even keeps that core awake, so that a virtual
     * machine answers sooner and the history seems a gain.
     */
    private static function onOneCore(callable $measure): void
    {
        $pid = getmypid();
        $allowed = trim(explode(':', (string) shell_exec("taskset --pid --cpu-list $pid"))[1]);
        $first = (int) $allowed;
        shell_exec("taskset --pid --cpu-list $first $pid");
        $measure();
        shell_exec("taskset --pid --cpu-list $allowed $pid");
    }

    /** Each run with the history is paired with one without it, since a machine's speed drifts. */
    private static function reportCost(): void
    {
        $contenders = [new Contender('Drover', 'drover'), new Contender('Drover', 'drover', 'no history')];
        $ratios = [];
        $shares = [];
        for ($pair = 0; $pair < self::PAIRS; $pair++) {
            [$with, $without] = array_map([self::class, 'runEmptyJobs'], $contenders);
            $ratios[] = $with['rate'] / $without['rate'];
            $shares[] = 100 * ($with['cpu_share'] - $without['cpu_share']);
        }
        vprintf("\nJobs a second with the history, against without: %.2f (%.2f to %.2f)\n", self::spread($ratios));
        vprintf("Its CPU time, in percent of the worker's: %.1f (%.1f to %.1f)\n", self::spread($shares));
        $idle = static fn (Contender $each): float => (new Trials($each))->idle($each->site())['idle_memory'];
        vprintf("PSS of an idle host with it, and without: %.2f and %.2f MB\n", array_map($idle, $contenders));
    }

    /** @return array{rate: float, cpu_share: float} The share is the master's and the writer's, of the worker's. */
    private static function runEmptyJobs(Contender $contender): array
    {
        $site = $contender->site();
        [$rate] = array_values((new Throughput($contender, $site))->run(1, ['empty']));
        $own = Process::cpuSoFar($site->manager?->tree('/drover (run|write-history)/') ?? []);

        return ['rate' => $rate, 'cpu_share' => $own / Process::cpuSoFar($contender->workers($site))];
    }

    /**
     * @param list<float> $figures
     * @return list<float> The median, the least and the most.
     */
    private static function spread(array $figures): array
    {
        sort($figures);

        return [$figures[intdiv(count($figures), 2)], $figures[0], $figures[count($figures) - 1]];
    }

    private static function reportSearches(): void
    {
        $contender = new Contender('Drover', 'drover', 'large history');
        $site = $contender->site();
        $file = "$site->root/history" . strtr("$site->root/drover.sock", '/', '-') . '.sqlite';
        self::fill($file);
        $contender->start($site, ['default'], 1, 1);
        $megabytes = filesize($file) / 2 ** 20;
        printf("\n| Search among %d attempts, in %.0f MB | ms |\n|---|---|\n", self::ATTEMPTS, $megabytes);
        $searches = [
            'One id' => ['show', self::idOf(1234)],
            'A tag that the oldest attempt has' => ['--tag', 'App\Models\Order:0'],
            'A tag that every attempt has' => ['--tag', 'billing'],
            'A common class' => ['--class', 'App\Jobs\Kind7'],
            'A class that ran once' => ['--class', 'App\Jobs\Rare'],
            'A pattern of classes that one attempt matches' => ['--class', '*Rare'],
            'A text that one error has, which reads every attempt' => ['--error', 'once'],
        ];
        foreach ($searches as $name => $words) {
            printf("| %s | %.0f |\n", $name, self::medianTime($site, $words));
        }
    }

    /**
     * The whole command, as an operator types it.
     *
     * @param list<string> $words
     */
    private static function medianTime(Site $site, array $words): float
    {
        $words = $words[0] === 'show' ? $words : ['--state', 'ended', ...$words];
        $line = implode(' ', array_map('escapeshellarg', [Contender::drover(), 'jobs', ...$words]));
        $times = [];
        for ($run = 0; $run < 5; $run++) {
            $began = hrtime(true);
            $printed = (string) shell_exec("$line --socket $site->root/drover.sock");
            $times[] = (hrtime(true) - $began) / 1e6;
            if (!str_contains($printed, 'App\Jobs')) {
                throw new RuntimeException("$line has found nothing: $printed");
            }
        }
        sort($times);

        return $times[2];
    }

    /** Through the master's own writer, since to run that many jobs would take hours. */
    private static function fill(string $file): void
    {
        $writer = proc_open([Contender::drover(), 'write-history', $file], [['socket']], $pipes)
            ?: throw new RuntimeException('cannot start the writer');
        $now = time();
        for ($first = 0; $first < self::ATTEMPTS; $first += self::IN_BATCH) {
            $lines = '';
            for ($number = $first; $number < $first + self::IN_BATCH; $number++) {
                $lines .= 'a' . json_encode(self::attempt($number, $now)) . "\n";
            }
            $commit = ['settings' => self::SETTINGS, 'now' => hrtime(true) / 1e9, 'unix_time' => time()];
            fwrite($pipes[0], $lines . 'c' . json_encode($commit) . "\n");
            $result = (string) fgets($pipes[0]);
            if (!str_contains($result, '"problem":""')) {
                throw new RuntimeException("the writer has answered $result");
            }
        }
        fclose($pipes[0]);
        proc_close($writer);
    }

    /** @return array<string, mixed> */
    private static function attempt(int $number, int $now): array
    {
        return [
            'id' => self::idOf($number),
            'class' => $number === 0 ? 'App\Jobs\Rare' : 'App\Jobs\Kind' . $number % 50,
            'queue' => 'default',
            'tags' => "billing\nApp\\Models\\Order:$number",
            'error' => $number === 0 ? 'RuntimeException: just this once' : '',
            'ended' => $now - self::DAYS * 86_400 * (1 - $number / self::ATTEMPTS),
            'app' => 'shop',
            'pool' => 'main',
            'attempt' => 1,
            'outcome' => 'done',
            'run' => 0.0123,
            'wait' => 0.004,
            'host' => 'worker-1',
            'release' => '/var/www/shop/releases/20300131140000',
            'pid' => 12345,
            'memory' => 30 << 20,
        ];
    }

    private static function idOf(int $number): string
    {
        return vsprintf('%s%s-%s-%s-%s-%s%s%s', str_split(md5("$number"), 4));
    }
}
