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
        if (!JobObject::exists($payload->commandClass())) {
            return self::notedLock($payload) !== null;
        }
        $isUntilProcessing = self::implements($payload, ShouldBeUniqueUntilProcessing::class);

        return self::implements($payload, ShouldBeUnique::class) && !($isUntilProcessing && $job->pastAttempts() > 0);
    }

    /** Whether its class is gone, so that nothing tells whether it has a lock. */
    public static function isUnknown(WaitingJob $job): bool
    {
        $class = $job->payload()->commandClass();

        return $class !== '' && !JobObject::exists($class) && !self::isHeldBy($job);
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
            if (JobObject::exists($job->payload()->commandClass())) {
                $release = ProtectedAccess::method($this->app->make(CallQueuedHandler::class), self::RELEASE);
                $release?->__invoke(JobObject::of($job->payload()));

                return true;
            }
        } catch (Throwable) {
            // One of its models is gone.
        }

        return ErrorGuard::run(fn (): bool => $this->releaseNotedLock($job->payload())) ?? false;
    }

    private function releaseNotedLock(Payload $payload): bool
    {
        $lock = self::notedLock($payload);
        if ($lock === null) {
            return false;
        }
        $store = $this->app['cache']->store($lock['store']);
        if ($lock['owner'] === '') {
            $store->lock($lock['key'])->forceRelease();
        } else {
            $store->restoreLock($lock['key'], $lock['owner'])->release();
        }

        return true;
    }

    /**
     * Newer versions of Laravel note the lock in the payload's context. A job that a unique one dispatches inherits
     * that note, so the key must name this job.
     *
     * @return array{store: string, key: string, owner: string}|null
     */
    private static function notedLock(Payload $payload): ?array
    {
        $hidden = $payload->field('illuminate:log:context')['hidden'] ?? [];
        $read = static fn (string $name): mixed
            => ErrorGuard::run(static fn (): mixed => SerializedReader::read($hidden[$name] ?? 'N;'));
        $store = $read('laravel_unique_job_cache_store');
        $key = $read('laravel_unique_job_key');
        if (!is_string($store) || !is_string($key)) {
            return null;
        }
        $names = [$payload->commandClass(), $payload->name(), hash('xxh128', $payload->name())];
        $owner = $read('laravel_unique_job_lock_owner');
        $lock = ['store' => $store, 'key' => $key, 'owner' => is_string($owner) ? $owner : ''];

        return in_array(explode(':', $key)[1] ?? '', $names, true) ? $lock : null;
    }

    /** False if another job has the lock. A job that cannot be made needs none, since it cannot run. */
    public function acquire(WaitingJob $job): bool
    {
        $makeObject = static fn (): object => JobObject::of($job->payload());
        $needsObject = self::isHeldBy($job) && JobObject::exists($job->payload()->commandClass());
        $command = $needsObject ? ErrorGuard::run($makeObject) : null;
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
