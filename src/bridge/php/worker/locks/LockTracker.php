<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Bus\UniqueLock;
use Illuminate\Container\Container;
use Illuminate\Contracts\Cache\Store;
use Illuminate\Queue\Middleware\WithoutOverlapping;
use UnitEnum;
use WeakMap;

/**
 * Tracks the locks that the running attempt holds, which would block its next attempt if this worker died now.
 *
 * A lock that Laravel releases when its callback or middleware ends can safely be released after a crash too. Any other
 * lock may be meant to outlast the job, as one that prevents a second charge is. It counts as untracked, and after a
 * crash the job must then wait as long as under the stock worker.
 *
 * The statements that LockHooks inserts call the static methods. Those read the stack to a fixed depth, so a call that
 * is added in between changes what they see.
 */
final class LockTracker
{
    private const LOCK_LIMIT = 20;
    private const KEY_LIMIT = 1000;
    /** The Redis scripts of these classes either take no lock, or take one that is tracked through Cache\Lock. */
    private const HARMLESS_CALLERS = '/Illuminate.(Cache.\w*Lock|Queue.RedisQueue|Broadcasting)|Laravel.Horizon/';

    private static ?self $current = null;

    /** @var array<int, array{store: string, key: string, owner: string, seconds: int, taken: int}> */
    public array $locks = [];
    private bool $holdsUntrackedLock;
    /** @var WeakMap<object, array{int, string, string}> Each lock's number, store and key. */
    private WeakMap $origins;
    private int $created = 0;
    /**
     * The numbers of locks that were created but not seen in get() or block(). They may have been acquired in a way
     * that no hook sees, as Cache::funnel() does.
     *
     * @var array<int, true>
     */
    private array $unobservedLocks = [];
    /** @var array<string, true> */
    private array $testedKeys = [];

    /** @param Closure(string): void $warn */
    private function __construct(private Closure $onChange, private Closure $warn)
    {
        $this->holdsUntrackedLock = !LockHooks::areComplete();
        $this->origins = new WeakMap();
    }

    /**
     * @param Closure(): void $onChange Is called before a lock is taken, so that a crash never leaves one unrecorded.
     * @param Closure(string): void $warn
     */
    public static function begin(Closure $onChange, Closure $warn): self
    {
        self::$current = new self($onChange, $warn);

        return self::$current;
    }

    public static function end(): void
    {
        self::$current = null;
    }

    /** Whether the job must wait for retry_after if the worker dies now, because it may hold an untracked lock. */
    public function mustWait(): bool
    {
        return $this->holdsUntrackedLock || $this->unobservedLocks !== [];
    }

    public static function lockCreated(object $lock): void
    {
        ErrorGuard::run(static fn () => self::$current?->trackCreation($lock));
    }

    public static function takingLock(object $lock, mixed $callback): void
    {
        $caller = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 3)[2]['class'] ?? '';
        ErrorGuard::run(static fn () => self::$current?->trackAcquisition($lock, is_callable($callback), $caller));
    }

    /** The lock has been released, or there was a try to acquire it, whose result is `$wasAcquired`. */
    public static function lockNotHeld(object $lock, mixed $wasAcquired = false): void
    {
        if (!$wasAcquired && isset(self::$current->origins[$lock])) {
            [$number] = self::$current->origins[$lock];
            unset(self::$current->locks[$number]);
            ErrorGuard::run(self::$current->onChange);
        }
    }

    public static function takingUntrackedLock(): void
    {
        if (self::$current !== null && !self::$current->holdsUntrackedLock) {
            self::$current->holdsUntrackedLock = true;
            ErrorGuard::run(self::$current->onChange);
        }
    }

    public static function testingKey(mixed $key): void
    {
        if (self::$current !== null && count(self::$current->testedKeys) < self::KEY_LIMIT) {
            self::$current->testedKeys[self::keyOf($key)] = true;
        }
    }

    /** A has() and then a put() of one key counts as a lock. remember() does not call has(), so it does not count. */
    public static function writingKey(mixed $key): void
    {
        if (isset(self::$current->testedKeys[self::keyOf($key)])) {
            self::takingUntrackedLock();
        }
    }

    /** @param array<mixed> $parameters */
    public static function sendingToRedis(mixed $command, array $parameters = []): void
    {
        if (self::$current === null || self::$current->holdsUntrackedLock || !is_string($command)) {
            return;
        }
        $mayTakeLock = match (strtolower($command)) {
            'setnx', 'msetnx', 'hsetnx', 'eval', 'evalsha' => true,
            'set' => stripos((string) json_encode(array_slice($parameters, 2)), '"nx"') !== false,
            default => false,
        };
        if (!$mayTakeLock) {
            return;
        }
        $callers = array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 8), 'class');
        if (!preg_match(self::HARMLESS_CALLERS, implode(' ', $callers))) {
            self::takingUntrackedLock();
        }
    }

    private function trackCreation(object $lock): void
    {
        $store = null;
        $key = '';
        foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT, 14) as $frame) {
            // UniqueLock::release() creates a lock object only in order to release it.
            if ($frame['function'] === 'release' && ($frame['class'] ?? '') === UniqueLock::class) {
                return;
            }
            if ($store === null && $frame['function'] === 'lock' && ($frame['object'] ?? null) instanceof Store) {
                $store = self::storeName($frame['object']);
                $key = (string) $frame['args'][0];
            }
        }
        if ($store !== null) {
            $this->created++;
            $this->origins[$lock] = [$this->created, $store, $key];
        }
        if ($store === null || count($this->unobservedLocks) >= self::LOCK_LIMIT) {
            self::takingUntrackedLock();
        } elseif (!$this->holdsUntrackedLock) {
            $this->unobservedLocks[$this->created] = true;
            ($this->onChange)();
        }
    }

    private function trackAcquisition(object $lock, bool $hasCallback, string $caller): void
    {
        $isOverlapLock = $caller === WithoutOverlapping::class;
        $seconds = (int) ProtectedAccess::get($lock, 'seconds');
        if ($isOverlapLock && $seconds <= 0) {
            ($this->warn)('takes a WithoutOverlapping lock that never expires; if its host dies, jobs with that key '
                . 'stay locked out, so add expireAfter()');
        }
        $isReleasable = isset($this->origins[$lock]) && ($hasCallback || $isOverlapLock);
        if (!$isReleasable || count($this->locks) >= self::LOCK_LIMIT) {
            self::takingUntrackedLock();
            return;
        }
        [$number, $store, $key] = $this->origins[$lock];
        unset($this->unobservedLocks[$number]);
        $this->locks[$number] = [
            'store' => $store,
            'key' => $key,
            'owner' => (string) ProtectedAccess::get($lock, 'owner'),
            'seconds' => $seconds,
            'taken' => time(),
        ];
        ($this->onChange)();
    }

    /** A key may also be an enum, or a list of keys. */
    private static function keyOf(mixed $key): string
    {
        if ($key instanceof UnitEnum) {
            $key = $key->value ?? $key->name;
        }

        return is_scalar($key) ? (string) $key : '';
    }

    /** Finds the store's name in the cache manager. A store that the app has constructed itself has none. */
    private static function storeName(Store $store): ?string
    {
        foreach (ProtectedAccess::get(Container::getInstance()->make('cache'), 'stores') as $name => $repository) {
            if ($repository->getStore() === $store) {
                return (string) $name;
            }
        }

        return null;
    }
}
