<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Composer\Autoload\ClassLoader;

/** Asks Composer where a class is, without loading it. */
final class Autoloaders
{
    public static function findFile(string $class): ?string
    {
        foreach (self::composers() as $loader) {
            // A copy, because Composer remembers a miss for good.
            if ($file = (clone $loader)->findFile($class)) {
                return $file;
            }
        }

        return null;
    }

    /** A deploy in place may have added those classes since. */
    public static function forgetMisses(): void
    {
        foreach (self::composers() as $loader) {
            Inside::set($loader, 'missingClasses', []);
        }
    }

    /** @return list<ClassLoader> */
    private static function composers(): array
    {
        $objects = array_column(array_filter(spl_autoload_functions(), 'is_array'), 0);

        return array_values(array_filter($objects, static fn (mixed $each): bool => $each instanceof ClassLoader));
    }
}
