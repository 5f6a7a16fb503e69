<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Cache\Store;
use Illuminate\Queue\Middleware\WithoutOverlapping;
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
    /** Their scripts claim nothing, or are counted elsewhere. */
    private const HARMLESS_CALLERS = '/Illuminate.(Cache.\w*Lock|Queue.RedisQueue|Broadcasting)|Laravel.Horizon/';

    private static ?self $current = null;
    /** @var WeakMap<object, array{?string, string}>|null each lock's store and key */
    private static ?WeakMap $origins = null;

    public bool $mustWait = false;
    /** @var array<int, array{store: string, key: string, owner: string, seconds: int, taken: int}> */
    public array $locks = [];

    /** @param Closure(string): void $warn */
    private function __construct(private Closure $changed, private Closure $warn)
    {
    }

    /**
     * @param Closure(): void $changed Called before a claim is made, so that no death can come between.
     * @param Closure(string): void $warn
     */
    public static function begin(Closure $changed, Closure $warn): self
    {
        self::$current = new self($changed, $warn);
        self::$current->mustWait = !ClaimHooks::areComplete();

        return self::$current;
    }

    public static function end(): void
    {
        self::$current = null;
    }

    public static function lockCreated(object $lock): void
    {
        Guard::run(static function () use ($lock): void {
            foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT, 9) as $frame) {
                if ($frame['function'] === 'lock' && ($frame['object'] ?? null) instanceof Store) {
                    self::$origins ??= new WeakMap();
                    self::$origins[$lock] = [self::nameOf($frame['object']), (string) $frame['args'][0]];
                    return;
                }
            }
        });
    }

    /** @return object|null Laravel's method keeps it until it returns, and has by then released the lock. */
    public static function takingLock(object $lock, mixed $callback): ?object
    {
        $caller = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 3)[2]['class'] ?? '';

        return Guard::run(static fn (): ?object => self::$current?->take($lock, is_callable($callback), $caller));
    }

    public static function takingUnknown(): void
    {
        if (self::$current !== null && !self::$current->mustWait) {
            self::$current->mustWait = true;
            Guard::run(self::$current->changed);
        }
    }

    /** @param array<mixed> $parameters */
    public static function sendingToRedis(mixed $command, array $parameters = []): void
    {
        if (self::$current === null || self::$current->mustWait || !is_string($command)) {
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

    private function take(object $lock, bool $hasCallback, string $caller): ?object
    {
        [$store, $key] = self::$origins[$lock] ?? [null, ''];
        $isOverlapLock = $caller === WithoutOverlapping::class;
        if ($store === null || !($hasCallback || $isOverlapLock) || count($this->locks) >= self::LOCK_LIMIT) {
            self::takingUnknown();
            return null;
        }
        $id = spl_object_id($lock);
        $seconds = (int) Inside::get($lock, 'seconds');
        $this->locks[$id] = ['store' => $store, 'key' => $key, 'owner' => (string) Inside::get($lock, 'owner')]
            + ['seconds' => $seconds, 'taken' => time()];
        ($this->changed)();
        if ($isOverlapLock && $seconds <= 0) {
            ($this->warn)('takes a WithoutOverlapping lock that never expires; if its host dies, jobs with that key '
                . 'stay locked out, so add expireAfter()');
        }

        return $isOverlapLock ? null : new Deferred(function () use ($id): void {
            unset($this->locks[$id]);
            Guard::run($this->changed);
        });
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
