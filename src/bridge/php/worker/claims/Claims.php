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
 * What the running attempt has taken that its next attempt would meet, were this worker to die now.
 *
 * A lock that is sure to be released when its code ends can be released for it. Anything else may be meant to outlast
 * the job, as a guard against a second charge is, so the job must then wait as long as under the stock worker.
 */
final class Claims
{
    private const LOCK_LIMIT = 20;
    private const KEY_LIMIT = 1000;
    /** Their scripts claim nothing, or are counted elsewhere. */
    private const HARMLESS_CALLERS = '/Illuminate.(Cache.\w*Lock|Queue.RedisQueue|Broadcasting)|Laravel.Horizon/';

    private static ?self $current = null;

    /** @var array<int, array{store: string, key: string, owner: string, seconds: int, taken: int}> */
    public array $locks = [];
    private bool $holdsUnknown;
    /** @var WeakMap<object, array{int, string, string}> each lock's number, store and key */
    private WeakMap $origins;
    private int $created = 0;
    /** @var array<int, true> Locks that may be acquired in a way that is not seen, as Cache::funnel() does. */
    private array $unexplained = [];
    /** @var array<string, true> */
    private array $testedKeys = [];

    /** @param Closure(string): void $warn */
    private function __construct(private Closure $changed, private Closure $warn)
    {
        $this->holdsUnknown = !ClaimHooks::areComplete();
        $this->origins = new WeakMap();
    }

    /**
     * @param Closure(): void $changed Called before a claim is made, so that no death can come between.
     * @param Closure(string): void $warn
     */
    public static function begin(Closure $changed, Closure $warn): self
    {
        return self::$current = new self($changed, $warn);
    }

    public static function end(): void
    {
        self::$current = null;
    }

    public function mustWait(): bool
    {
        return $this->holdsUnknown || $this->unexplained !== [];
    }

    public static function lockCreated(object $lock): void
    {
        Guard::run(static fn () => self::$current?->noteOrigin($lock));
    }

    public static function takingLock(object $lock, mixed $callback): void
    {
        $caller = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 3)[2]['class'] ?? '';
        Guard::run(static fn () => self::$current?->take($lock, is_callable($callback), $caller));
    }

    /** It has been released, or was not obtained. */
    public static function lockNotHeld(object $lock, mixed $unless = false): void
    {
        if (!$unless && isset(self::$current->origins[$lock])) {
            unset(self::$current->locks[self::$current->origins[$lock][0]]);
            Guard::run(self::$current->changed);
        }
    }

    public static function takingUnknown(): void
    {
        if (self::$current !== null && !self::$current->holdsUnknown) {
            self::$current->holdsUnknown = true;
            Guard::run(self::$current->changed);
        }
    }

    public static function testingKey(mixed $key): void
    {
        if (self::$current !== null && count(self::$current->testedKeys) < self::KEY_LIMIT) {
            self::$current->testedKeys[self::keyOf($key)] = true;
        }
    }

    /** has() and then put() is a lock made by hand. remember() does not call has(). */
    public static function writingKey(mixed $key): void
    {
        if (isset(self::$current->testedKeys[self::keyOf($key)])) {
            self::takingUnknown();
        }
    }

    /** @param array<mixed> $parameters */
    public static function sendingToRedis(mixed $command, array $parameters = []): void
    {
        if (self::$current === null || self::$current->holdsUnknown || !is_string($command)) {
            return;
        }
        $claims = match (strtolower($command)) {
            'setnx', 'msetnx', 'hsetnx', 'eval', 'evalsha' => true,
            'set' => stripos((string) json_encode(array_slice($parameters, 2)), '"nx"') !== false,
            default => false,
        };
        if (!$claims) {
            return;
        }
        $callers = array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 8), 'class');
        if (!preg_match(self::HARMLESS_CALLERS, implode(' ', $callers))) {
            self::takingUnknown();
        }
    }

    private function noteOrigin(object $lock): void
    {
        [$store, $key] = [null, ''];
        foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT, 14) as $frame) {
            // It makes one only to release it.
            if ($frame['function'] === 'release' && ($frame['class'] ?? '') === UniqueLock::class) {
                return;
            }
            if ($store === null && $frame['function'] === 'lock' && ($frame['object'] ?? null) instanceof Store) {
                [$store, $key] = [self::nameOf($frame['object']), (string) $frame['args'][0]];
            }
        }
        if ($store !== null) {
            $this->origins[$lock] = [++$this->created, $store, $key];
        }
        if ($store === null || count($this->unexplained) >= self::LOCK_LIMIT) {
            self::takingUnknown();
        } elseif (!$this->holdsUnknown) {
            $this->unexplained[$this->created] = true;
            ($this->changed)();
        }
    }

    private function take(object $lock, bool $hasCallback, string $caller): void
    {
        $isOverlapLock = $caller === WithoutOverlapping::class;
        $seconds = (int) Inside::get($lock, 'seconds');
        if ($isOverlapLock && $seconds <= 0) {
            ($this->warn)('takes a WithoutOverlapping lock that never expires; if its host dies, jobs with that key '
                . 'stay locked out, so add expireAfter()');
        }
        $isReleasable = isset($this->origins[$lock]) && ($hasCallback || $isOverlapLock);
        if (!$isReleasable || count($this->locks) >= self::LOCK_LIMIT) {
            self::takingUnknown();
            return;
        }
        [$number, $store, $key] = $this->origins[$lock];
        unset($this->unexplained[$number]);
        $this->locks[$number] = ['store' => $store, 'key' => $key, 'owner' => (string) Inside::get($lock, 'owner')]
            + ['seconds' => $seconds, 'taken' => time()];
        ($this->changed)();
    }

    /** A key may also be an enum, or a list of keys. */
    private static function keyOf(mixed $key): string
    {
        $key = $key instanceof UnitEnum ? $key->value ?? $key->name : $key;

        return is_scalar($key) ? (string) $key : '';
    }

    /** Null for a store that the app has built by hand. */
    private static function nameOf(Store $store): ?string
    {
        foreach (Inside::get(Container::getInstance()->make('cache'), 'stores') as $name => $repository) {
            if ($repository->getStore() === $store) {
                return (string) $name;
            }
        }

        return null;
    }
}
