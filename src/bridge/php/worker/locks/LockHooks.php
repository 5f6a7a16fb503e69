<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * Laravel raises no event when a job takes a lock or a rate limit's slot. So three of its classes are loaded with a few
 * more statements, which call LockTracker and change nothing else.
 */
final class LockHooks
{
    /** For each class, maps a pattern in its source to the call of LockTracker that is inserted after each match. */
    private const CALLS = [
        'Illuminate\Cache\Lock' => [
            'function __construct\([^{;]*\{' => 'lockCreated($this)',
            'function get\([^{;]*\{' => 'takingLock($this, \func_get_args()[0] ?? null)',
            'function block\([^{;]*\{' => 'takingLock($this, \func_get_args()[1] ?? null)',
            'finally \{\s*\$this->release\(\);' => 'lockNotHeld($this)',
            '\$result = \$this->acquire\(\);' => 'lockNotHeld($this, $result)',
            '\{(?=\s*throw new LockTimeoutException)' => 'lockNotHeld($this)',
        ],
        'Illuminate\Cache\Repository' => [
            'function add\([^{;]*\{' => 'takingUntrackedLock()',
            'function has\([^{;]*\{' => 'testingKey(\func_get_arg(0))',
            'function put\([^{;]*\{' => 'writingKey(\func_get_arg(0))',
        ],
        'Illuminate\Redis\Connections\Connection' => [
            'function command\([^{;]*\{' => 'sendingToRedis(...\func_get_args())',
        ],
    ];

    /** @var array<string, true> */
    private static array $hooked = [];

    /** This is an autoloader. If a class's source is not as expected, it leaves that class to the next autoloader. */
    public static function load(string $class): void
    {
        if (!isset(self::CALLS[$class])) {
            return;
        }
        $statement = static fn (string $call): string => '\\' . LockTracker::class . "::$call;";
        if (SourceHooks::load($class, array_map($statement, self::CALLS[$class]))) {
            self::$hooked[$class] = true;
        }
    }

    /** False once one of the classes has been loaded without its hooks. */
    public static function areComplete(): bool
    {
        foreach (array_keys(array_diff_key(self::CALLS, self::$hooked)) as $class) {
            if (class_exists($class, false)) {
                return false;
            }
        }

        return true;
    }
}
