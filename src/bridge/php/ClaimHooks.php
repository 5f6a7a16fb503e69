<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use ReflectionClass;

/**
 * Laravel raises no event when a job takes a lock or a rate limit's slot. So three of its classes are loaded with one
 * more statement at the start of a method, which tells Claims and changes nothing else. No file is written.
 */
final class ClaimHooks
{
    private const CLAIMS = '\Drover\Bridge\Claims';
    private const STATEMENTS = [
        'Illuminate\Cache\Lock' => [
            '__construct' => self::CLAIMS . '::lockCreated($this);',
            'get' => '$droverHeld = ' . self::CLAIMS . '::takingLock($this, \func_get_args()[0] ?? null);',
            'block' => '$droverHeld = ' . self::CLAIMS . '::takingLock($this, \func_get_args()[1] ?? null);',
        ],
        'Illuminate\Cache\Repository' => ['add' => self::CLAIMS . '::takingUnknown();'],
        'Illuminate\Redis\Connections\Connection' => [
            'command' => self::CLAIMS . '::sendingToRedis(...\func_get_args());',
        ],
    ];

    /** @var array<string, true> */
    private static array $hooked = [];

    /** An autoloader. It leaves a class whose source is not as expected to the next one. */
    public static function load(string $class): void
    {
        if (!isset(self::STATEMENTS[$class])) {
            return;
        }
        $source = Guard::run(static fn (): string => (string) file_get_contents(self::fileOf($class))) ?? '';
        foreach (self::STATEMENTS[$class] as $method => $statement) {
            // On the same line, so that line numbers stay true.
            $append = static fn (array $match): string => $match[0] . $statement;
            $source = (string) preg_replace_callback("/function $method\([^{;]*\{/", $append, $source, -1, $count);
            if ($count !== 1 || !str_starts_with($source, '<?php')) {
                return;
            }
        }
        eval(substr($source, strlen('<?php')));
        self::$hooked[$class] = true;
    }

    /** False once one of the classes has been loaded without its hooks. */
    public static function areComplete(): bool
    {
        foreach (array_keys(array_diff_key(self::STATEMENTS, self::$hooked)) as $class) {
            if (class_exists($class, false)) {
                return false;
            }
        }

        return true;
    }

    private static function fileOf(string $class): string
    {
        return Autoloaders::findFile($class)
            ?? dirname((string) (new ReflectionClass(Container::class))->getFileName(), 3)
                . '/' . strtr($class, '\\', '/') . '.php';
    }
}
