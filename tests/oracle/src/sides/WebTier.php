<?php

declare(strict_types=1);

namespace Drover\Oracle;

use App\Jobs\EncryptedJob;
use App\Jobs\Handler;
use App\Jobs\Job;
use App\Jobs\NewJob;
use App\Jobs\UniqueJob;
use App\Ledger;
use Closure;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Support\Env;
use Illuminate\Support\Facades\Artisan;
use Illuminate\Support\Facades\Bus;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Queue;
use Illuminate\Support\Facades\Redis;
use Throwable;

/** The app, booted in this process, to dispatch jobs and to read its stores. */
final class WebTier
{
    public readonly Ledger $ledger;

    public function __construct(Site $site)
    {
        require "$site->root/first/vendor/autoload.php";
        require dirname(__DIR__, 2) . '/next/NewJob.php';
        // Workers must read .env themselves, not inherit it.
        Env::disablePutenv();
        $app = require "$site->root/first/bootstrap/app.php";
        $app->make(Kernel::class)->bootstrap();
        $this->ledger = $app->make(Ledger::class);
        Artisan::call('migrate', ['--force' => true]);
        // A transaction that a job has left open would hold each statement for a minute.
        DB::statement(match (DB::getDriverName()) {
            'sqlite' => 'PRAGMA busy_timeout = 5000',
            'mysql' => 'SET innodb_lock_wait_timeout = 5',
            default => 'SET lock_timeout = 5000',
        });
    }

    /** @param array<string, array<string, mixed>> $plans by name */
    public function dispatch(array $plans, string $as): void
    {
        $grouped = [];
        foreach ($plans as $name => $plan) {
            if (str_starts_with($plan['class'], 'raw')) {
                $this->attempt([$name], static fn () => Queue::pushRaw(self::message($plan)));
            } elseif ($as === 'jobs') {
                $this->attempt([$name], static function () use ($plan): void {
                    dispatch(self::job($plan));
                });
            } else {
                $grouped[$name] = self::job($plan);
            }
        }
        if ($grouped !== []) {
            $this->dispatchGroup($grouped, $as);
        }
    }

    public function restartQueue(): void
    {
        $this->attempt([], static fn (): int => Artisan::call('queue:restart'));
    }

    /** Drops the connections that a restart of Redis has broken. */
    public function reconnect(): void
    {
        Redis::purge('default');
        Redis::purge('cache');
    }

    public function isQueueEmpty(): bool
    {
        try {
            return Queue::size() === 0;
        } catch (Throwable) {
            return false;
        }
    }

    /** @return list<string> */
    public function queued(): array
    {
        return self::names([
            ...DB::table('jobs')->pluck('payload'),
            ...Redis::connection()->lrange('queues:default', 0, -1),
            ...Redis::connection()->zrange('queues:default:delayed', 0, -1),
            ...Redis::connection()->zrange('queues:default:reserved', 0, -1),
        ]);
    }

    /** @return list<string> */
    public function failed(): array
    {
        return self::names(DB::table('failed_jobs')->pluck('payload')->all());
    }

    /** @return list<string> the jobs whose rows were committed */
    public function committed(): array
    {
        return DB::table('effects')->pluck('job')->all();
    }

    /** @param non-empty-array<string, Job> $jobs */
    private function dispatchGroup(array $jobs, string $as): void
    {
        $names = array_keys($jobs);
        $jobs = array_values($jobs);
        if ($as === 'chain') {
            $this->attempt($names, static fn () => Bus::chain($jobs)->dispatch());

            return;
        }
        $callback = "batch-of-$names[0]";
        $batch = Bus::batch($jobs)->allowFailures()->finally(new Handler($callback));
        $this->attempt([...$names, $callback], static fn () => $batch->dispatch());
    }

    /** @param list<string> $names */
    private function attempt(array $names, Closure $dispatch): void
    {
        try {
            $dispatch();
            array_map(fn (string $name) => $this->ledger->note('dispatched', $name), $names);
        } catch (Throwable $error) {
            // Only a database that a job has locked is an excuse. Anything else would hide a broken comparison.
            if (!preg_match('/database is locked|lock (wait )?timeout/i', $error->getMessage())) {
                throw $error;
            }
            array_map(fn (string $name) => $this->ledger->note('refused', $name), $names);
        }
    }

    /** @param array<string, mixed> $plan */
    private static function job(array $plan): Job
    {
        return match ($plan['class']) {
            'unique' => new UniqueJob($plan),
            'encrypted' => new EncryptedJob($plan),
            'new' => new NewJob($plan),
            default => new Job($plan),
        };
    }

    /** @param array<string, mixed> $plan */
    private static function message(array $plan): string
    {
        $message = ['oracle' => $plan['name'], 'id' => $plan['name'], 'attempts' => 0, 'data' => $plan['name']];
        $handler = $plan['class'] === 'raw-handler' ? ['job' => Handler::class . '@fire'] : [];

        return (string) json_encode($message + $handler);
    }

    /**
     * @param list<string> $payloads
     * @return list<string>
     */
    private static function names(array $payloads): array
    {
        return array_map(static fn (string $json): string => json_decode($json, true)['oracle'] ?? '', $payloads);
    }
}
