<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use ReflectionClass;

/** Loads one of Laravel's classes with a few more statements, where it raises no event. No file is written. */
final class SourceHooks
{
    /**
     * Each list maps a pattern in the class's source to the code that is inserted after each match. If a required one
     * is not found, the class is left to the next autoloader.
     *
     * @param array<string, string> $required
     * @param array<string, string> $optional
     * @return bool whether the class has been loaded
     */
    public static function load(string $class, array $required, array $optional = []): bool
    {
        $source = ErrorGuard::run(static fn (): string => (string) file_get_contents(self::fileOf($class))) ?? '';
        foreach ($required + $optional as $place => $code) {
            // The code is added without a line break, so that line numbers in stack traces stay correct.
            $append = static fn (array $match): string => $match[0] . $code;
            $source = (string) preg_replace_callback("/$place/", $append, $source, -1, $count);
            if (($count === 0 && isset($required[$place])) || !str_starts_with($source, '<?php')) {
                return false;
            }
        }
        eval(substr($source, strlen('<?php')));

        return true;
    }

    private static function fileOf(string $class): string
    {
        $file = Autoloaders::findFile($class);
        if ($file !== null) {
            return $file;
        }
        // Without Composer, the class lies in the same tree as Illuminate/Container/Container.php.
        $containerFile = (string) (new ReflectionClass(Container::class))->getFileName();

        return dirname($containerFile, 3) . '/' . strtr($class, '\\', '/') . '.php';
    }
}
