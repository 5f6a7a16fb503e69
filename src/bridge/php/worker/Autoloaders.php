<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Composer\Autoload\ClassLoader;

/** Asks Composer where a class is, without loading it. */
final class Autoloaders
{
    public static function findFile(string $class): ?string
    {
        foreach (self::composerLoaders() as $loader) {
            // A copy is asked, because Composer never looks again for a class that it has once failed to find.
            $file = (clone $loader)->findFile($class);
            if ($file) {
                return $file;
            }
        }

        return null;
    }

    /** Makes Composer look again for classes that it did not find, since a deploy in place may have added them. */
    public static function forgetMissingClasses(): void
    {
        foreach (self::composerLoaders() as $loader) {
            ProtectedAccess::set($loader, 'missingClasses', []);
        }
    }

    /** @return list<ClassLoader> */
    private static function composerLoaders(): array
    {
        $objects = array_column(array_filter(spl_autoload_functions(), 'is_array'), 0);

        return array_values(array_filter($objects, static fn (mixed $each): bool => $each instanceof ClassLoader));
    }
}
