<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Bus\UniqueLock;
use Illuminate\Container\Container;
use Illuminate\Contracts\Cache\Repository;
use Illuminate\Contracts\Queue\ShouldBeUnique;
use Illuminate\Contracts\Queue\ShouldBeUniqueUntilProcessing;
use Illuminate\Queue\CallQueuedHandler;
use Illuminate\Support\Str;
use Throwable;

/** Frees and takes the locks of unique jobs, through Laravel's own code, since the key differs between its versions. */
final class UniqueLocks
{
    private const RELEASE = 'ensureUniqueJobLockIsReleased';

    public function __construct(private Container $app)
    {
    }

    /** A job that is unique until it is processed gave its lock up with its first attempt. */
    public static function isHeldBy(WaitingJob $job): bool
    {
        $payload = $job->payload();
        $isUntilProcessing = self::implements($payload, ShouldBeUniqueUntilProcessing::class);

        return self::implements($payload, ShouldBeUnique::class) && !($isUntilProcessing && $job->pastAttempts() > 0);
    }

    /** A listener or an event is queued inside another class, and gives the job its name. */
    private static function implements(Payload $payload, string $interface): bool
    {
        $isWrapped = preg_match('/^Illuminate\\\\(Events|Broadcasting)\\\\/', $payload->commandClass());
        $class = $isWrapped ? $payload->name() : $payload->commandClass();

        return JobObject::exists($class) && is_subclass_of($class, $interface);
    }

    /** False if the job has a lock that could not be freed. */
    public function release(WaitingJob $job): bool
    {
        if (!self::isHeldBy($job)) {
            return true;
        }
        try {
            $release = ProtectedAccess::method($this->app->make(CallQueuedHandler::class), self::RELEASE);
            $release?->__invoke(JobObject::of($job->payload()));

            return true;
        } catch (Throwable) {
            return ErrorGuard::run(fn (): bool => $this->releaseByContext($job->payload())) ?? false;
        }
    }

    /** For a job whose model is gone. Newer versions of Laravel note the lock's key in the payload. */
    private function releaseByContext(Payload $payload): bool
    {
        $hidden = $payload->field('illuminate:log:context')['hidden'] ?? [];
        if (!isset($hidden['laravel_unique_job_key'], $hidden['laravel_unique_job_cache_store'])) {
            return false;
        }
        $store = $this->app['cache']->store(SerializedReader::read($hidden['laravel_unique_job_cache_store']));
        $store->lock(SerializedReader::read($hidden['laravel_unique_job_key']))->forceRelease();

        return true;
    }

    /** False if another job has the lock. A job that cannot be made needs none, since it cannot run. */
    public function acquire(WaitingJob $job): bool
    {
        $makeObject = static fn (): object => JobObject::of($job->payload());
        $command = self::isHeldBy($job) ? ErrorGuard::run($makeObject) : null;
        $isUnique = $command instanceof ShouldBeUnique || ($command->shouldBeUnique ?? false) === true;
        if (!$isUnique || !class_exists(UniqueLock::class)) {
            return true;
        }
        // Newer versions of Laravel free the lock only for the owner in the payload, and name an owner at random.
        $owner = $command->uniqueLockOwner ?? '';
        if ($owner) {
            Str::createRandomStringsUsing(static fn (): string => $owner);
        }
        try {
            return (new UniqueLock($this->app->make(Repository::class)))->acquire($command);
        } finally {
            if ($owner) {
                Str::createRandomStringsNormally();
            }
        }
    }
}
