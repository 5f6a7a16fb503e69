<?php

declare(strict_types=1);

namespace Drover\Bench;

use PDO;
use RuntimeException;

/** Counts the jobs that a fixed number of workers take from a long queue in a fixed time. */
final class Throughput
{
    public const BROKERS = [Site::REDIS, 'MariaDB', 'PostgreSQL'];
    public const WORKERS = [1, 8, 32];
    /** What the app's `remote` command is asked to dispatch. */
    public const JOBS = ['empty' => [], '5 ms' => ['id' => 'job', 'do' => 'sleep', 'with' => 0.005]];

    private const SECONDS = 1.5;
    /** Long enough for each worker's `sleep` to end. */
    private const WARM_UP_SECONDS = 1.1;
    private const KEY = 'shop_queues:default';

    private ?PDO $database;

    public function __construct(private Contender $contender, private Site $site)
    {
        $this->database = $site->usesRedis() ? null : $site->database?->connect();
    }

    public static function measure(string $broker, string $job, int $workers): string
    {
        return "throughput $broker, $job, $workers";
    }

    /**
     * @param list<string> $jobs Keys of JOBS.
     * @return array<string, float>
     */
    public function run(int $workers, array $jobs): array
    {
        $payloads = array_map(fn (string $job): string => $this->payloadOf(self::JOBS[$job]), $jobs);
        $this->site->closeRemote();
        $this->contender->start($this->site, ['default'], $workers, $workers);
        $figures = [];
        foreach ($jobs as $index => $job) {
            $this->database === null ? $this->fillRedis($payloads[$index]) : $this->fillTable($payloads[$index]);
            usleep((int) (self::WARM_UP_SECONDS * 1e6));
            $figures[self::measure($this->site->broker, $job, $workers)] = $this->jobsPerSecond();
        }

        return $figures;
    }

    private function jobsPerSecond(): float
    {
        $before = $this->waiting();
        $began = hrtime(true);
        usleep((int) (self::SECONDS * 1e6));
        $after = $this->waiting();
        if ($after === 0) {
            throw new RuntimeException('the queue ran empty, so this host needs a longer one');
        }

        return ($before - $after) / ((hrtime(true) - $began) / 1e9);
    }

    /** Jobs are taken in the order of their ids, and to count the rows would take too long. */
    private function waiting(): int
    {
        if ($this->database === null) {
            return (int) $this->site->redis()->lLen(self::KEY);
        }
        $id = fn (string $order): int => (int) $this->select("select id from jobs order by id $order limit 1");

        return $id('desc') - $id('asc');
    }

    /** @param array<string, mixed> $request */
    private function payloadOf(array $request): string
    {
        $this->site->dispatch($request + ['queue' => 'sample']);
        if ($this->database === null) {
            return (string) $this->site->redis()->lPop('shop_queues:sample');
        }
        $payload = $this->select('select payload from jobs');
        $this->database->exec('delete from jobs');

        return $payload;
    }

    /** @return list<string> Copies of the payload, each with a uuid of its own. */
    private static function copies(string $payload, int $count): array
    {
        $uuid = json_decode($payload)->uuid;
        $copy = static fn (): string => str_replace($uuid, substr($uuid, 0, 24) . bin2hex(random_bytes(6)), $payload);

        return array_map($copy, range(1, $count));
    }

    /** The jobs appear all at once, since dispatching is slower than the workers. */
    private function fillRedis(string $payload): void
    {
        $redis = $this->site->redis();
        for ($batch = 0; $batch < 60; $batch++) {
            $redis->rPush('jobs', ...self::copies($payload, 1000));
            $redis->rPush('tokens', ...array_fill(0, 1000, '1'));
        }
        $redis->rename('jobs', self::KEY);
        $redis->rename('tokens', self::KEY . ':notify');
    }

    private function fillTable(string $payload): void
    {
        $database = $this->database ?? throw new RuntimeException('the site has no database');
        $rows = implode(', ', array_fill(0, 500, sprintf("('default', ?, 0, %d, %1\$d)", time())));
        $columns = 'queue, payload, attempts, available_at, created_at';
        $insert = $database->prepare("insert into jobs ($columns) values $rows");
        $database->exec('truncate table jobs');
        $database->beginTransaction();
        for ($batch = 0; $batch < 24; $batch++) {
            $insert->execute(self::copies($payload, 500));
        }
        $database->commit();
        $this->select($this->site->broker === 'MariaDB' ? 'analyze table jobs' : 'analyze jobs');
    }

    private function select(string $sql): string
    {
        return (string) (($this->database?->query($sql) ?: null)?->fetchAll(PDO::FETCH_COLUMN)[0] ?? '');
    }
}
