<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;

/** Turns this process into a worker, a probe or a clerk that is about to run the app's own artisan. */
final class Entry
{
    /**
     * @param list<string> $argv `template TITLE`; `probe TITLE CONNECTION OPTION...`; `clerk TITLE OPTION...`; or the
     *                           worker's own settings and then artisan's arguments
     * @return string the path of artisan
     */
    public static function prepare(array $argv): string
    {
        $arguments = match ($argv[1]) {
            'probe' => self::becomeProbe($argv[2], array_slice($argv, 3)),
            'clerk' => self::becomeClerk($argv[2], array_slice($argv, 3)),
            'template' => self::becomeWorker(Template::serve($argv[2]), true),
            default => self::becomeWorker(array_slice($argv, 1), false),
        };
        $GLOBALS['argv'] = $_SERVER['argv'] = ['artisan', ...$arguments];
        $GLOBALS['argc'] = $_SERVER['argc'] = count($arguments) + 1;
        foreach (['PHP_SELF', 'SCRIPT_NAME', 'SCRIPT_FILENAME', 'PATH_TRANSLATED'] as $name) {
            $_SERVER[$name] = 'artisan';
        }

        return getcwd() . '/artisan';
    }

    /**
     * @param list<string> $arguments
     * @return list<string> artisan's
     */
    private static function becomeProbe(string $title, array $arguments): array
    {
        require __DIR__ . '/drivers/Probe.php';
        @cli_set_process_title($title);
        Hook::install(Closure::fromCallable([new Probe(Channel::attach(false), $arguments[0]), 'listen']));

        return ['queue:work', ...$arguments];
    }

    /**
     * @param list<string> $arguments
     * @return list<string> artisan's
     */
    private static function becomeClerk(string $title, array $arguments): array
    {
        require __DIR__ . '/stores/Clerk.php';
        @cli_set_process_title($title);
        Hook::install(Closure::fromCallable([Clerk::class, 'listen']));

        return ['list', ...$arguments];
    }

    /**
     * @param list<string> $arguments
     * @return list<string> artisan's
     */
    private static function becomeWorker(array $arguments, bool $forked): array
    {
        $channel = Channel::attach($forked);
        $settings = [];
        while ($arguments[0] !== 'queue:work') {
            [$name, $value] = explode('=', (string) array_shift($arguments), 2);
            $settings[$name] = (float) $value;
        }
        if ($settings['nice'] > 0 && function_exists('pcntl_setpriority')) {
            @pcntl_setpriority((int) $settings['nice']);
        }
        @cli_set_process_title('php artisan ' . implode(' ', $arguments));
        self::reportFatalErrors($channel);
        $listen = Closure::fromCallable([new Gate($channel, $settings, $forked), 'listen']);
        Hook::install($listen, Closure::fromCallable([ClaimHooks::class, 'load']));

        return $arguments;
    }

    private static function reportFatalErrors(Channel $channel): void
    {
        register_shutdown_function(static function () use ($channel): void {
            $error = error_get_last();
            $fatal = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;
            // A job's own forks inherit this function, and have no say on the channel.
            if ($error !== null && ($error['type'] & $fatal) !== 0 && $channel->isOwn()) {
                ini_set('memory_limit', '-1');
                $channel->tell('fatal', "PHP Fatal error: {$error['message']} in {$error['file']}:{$error['line']}");
            }
        });
    }
}
