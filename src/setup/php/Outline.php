<?php

declare(strict_types=1);

namespace Drover\Setup;

use FilesystemIterator;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Foundation\Application;
use RecursiveDirectoryIterator;
use RecursiveIteratorIterator;

/** Collects what `drover init` needs to know of an app to write its first configuration file. */
final class Outline
{
    private const FILE_LIMIT = 1 << 20;

    /** @return array<string, mixed> */
    public static function describe(Application $app): array
    {
        $default = (string) $app['config']['queue.default'];
        // This starts artisan, which is when newer apps define their schedule.
        $commands = array_map('strval', array_keys($app->make(Kernel::class)->all()));

        return [
            'default_connection' => $default,
            'connections' => (object) [$default => Connections::describe($app, $default, true)],
            'queues_in_code' => is_dir($app->path()) ? self::queuesNamedIn($app->path()) : [],
            'commands' => $commands,
            'scheduled' => count($app->make(Schedule::class)->events()),
            'horizon' => !empty($app['config']['horizon.environments']),
        ];
    }

    /** @return list<string> the plain names in onQueue('x'), $queue = 'x' and #[Queue('x')] */
    private static function queuesNamedIn(string $directory): array
    {
        $pattern = '/(?:onQueue\(|#\[(?:On)?Queue\(|(?:\$|this->)queue\s*=)\s*([\'"])([\w.:{}-]+)\1\s*[);]/';
        $files = new RecursiveIteratorIterator(
            new RecursiveDirectoryIterator($directory, FilesystemIterator::SKIP_DOTS),
            flags: RecursiveIteratorIterator::CATCH_GET_CHILD,
        );
        $names = [];
        foreach ($files as $file) {
            if ($file->getExtension() === 'php' && $file->isFile() && $file->isReadable()) {
                preg_match_all($pattern, (string) file_get_contents((string) $file, length: self::FILE_LIMIT), $found);
                array_push($names, ...$found[2]);
            }
        }
        sort($names, SORT_STRING);

        return array_values(array_unique($names));
    }
}
