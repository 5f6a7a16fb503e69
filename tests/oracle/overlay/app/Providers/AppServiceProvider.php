<?php

declare(strict_types=1);

namespace App\Providers;

use App\HeldConnector;
use App\Jobs\Guard;
use App\Jobs\Job;
use App\Ledger;
use Illuminate\Queue\Events\JobExceptionOccurred;
use Illuminate\Queue\Events\JobProcessed;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Events\Looping;
use Illuminate\Queue\Queue;
use Illuminate\Support\Facades\Event;
use Illuminate\Support\Facades\RateLimiter;
use Illuminate\Support\ServiceProvider;

final class AppServiceProvider extends ServiceProvider
{
    private bool $isIdle = false;

    public function register(): void
    {
        config(json_decode((string) file_get_contents(storage_path('config.json')), true));
        $this->app->instance(Ledger::class, new Ledger(storage_path('ledger')));
    }

    public function boot(Ledger $ledger): void
    {
        Queue::createPayloadUsing(self::label(...));
        RateLimiter::for('jobs', Guard::limit(...));
        if (config('oracle.holds_pops')) {
            app('queue')->extend('redis', static fn (): HeldConnector => new HeldConnector());
        }

        Event::listen(JobProcessing::class, function () use ($ledger): void {
            $this->isIdle = false;
            $ledger->note('busy');
        });
        Event::listen([Looping::class, JobProcessed::class, JobExceptionOccurred::class], function () use ($ledger) {
            if (!$this->isIdle) {
                $this->isIdle = true;
                $ledger->note('idle');
            }
        });
    }

    /**
     * Names the job in its payload, by which it is found in the queue or among the failed jobs.
     *
     * @param array<string, mixed> $payload
     * @return array<string, string>
     */
    private static function label(?string $connection, ?string $queue, array $payload): array
    {
        $job = $payload['data']['command'] ?? null;

        return $job instanceof Job ? ['oracle' => $job->plan['name']] : [];
    }
}
