<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;

/** Turns this process into a worker, a probe, a store request or a scheduler run that is about to run artisan. */
final class Entry
{
    /**
     * @param list<string> $argv `template TITLE`; `probe TITLE CONNECTION OPTION...`; `store TITLE OPTION...`;
     *                           `schedule OPTION...`; or the worker's own settings and then artisan's arguments
     * @return string the path of artisan
     */
    public static function prepare(array $argv): string
    {
        $arguments = match ($argv[1]) {
            'probe' => self::becomeProbe($argv[2], array_slice($argv, 3)),
            'store' => self::becomeStoreRequest($argv[2], array_slice($argv, 3)),
            'template' => self::becomeWorkerOrRun(Template::serve($argv[2]), true),
            default => self::becomeWorkerOrRun(array_slice($argv, 1), false),
        };
        self::setArguments($arguments);

        return getcwd() . '/artisan';
    }

    /**
     * Makes the process look as if it had been started as `php artisan` with these arguments.
     *
     * @param list<string> $arguments
     */
    private static function setArguments(array $arguments): void
    {
        $_SERVER['argv'] = ['artisan', ...$arguments];
        $_SERVER['argc'] = count($_SERVER['argv']);
        $GLOBALS['argv'] = $_SERVER['argv'];
        $GLOBALS['argc'] = $_SERVER['argc'];
        foreach (['PHP_SELF', 'SCRIPT_NAME', 'SCRIPT_FILENAME', 'PATH_TRANSLATED'] as $name) {
            $_SERVER[$name] = 'artisan';
        }
    }

    /**
     * @param list<string> $arguments
     * @return list<string> artisan's
     */
    private static function becomeProbe(string $title, array $arguments): array
    {
        require __DIR__ . '/drivers/Probe.php';
        @cli_set_process_title($title);
        $probe = new Probe(Channel::attach(false));
        BootHook::install(static fn (Container $app) => $probe->serveAfterBoot($app, $arguments[0]));

        return ['queue:work', ...$arguments];
    }

    /**
     * @param list<string> $arguments
     * @return list<string> artisan's
     */
    private static function becomeStoreRequest(string $title, array $arguments): array
    {
        require __DIR__ . '/stores/StoreRequest.php';
        @cli_set_process_title($title);
        BootHook::install(Closure::fromCallable([StoreRequest::class, 'listen']));

        return ['list', ...$arguments];
    }

    /**
     * @param list<string> $arguments
     * @return list<string> artisan's
     */
    private static function becomeWorkerOrRun(array $arguments, bool $forked): array
    {
        return $arguments[0] === 'schedule'
            ? self::becomeScheduleRun(array_slice($arguments, 1), $forked)
            : self::becomeWorker($arguments, $forked);
    }

    /**
     * @param list<string> $options
     * @return list<string> artisan's
     */
    private static function becomeScheduleRun(array $options, bool $forked): array
    {
        $classes = [
            'Cadence', 'DueTasks', 'OverlapMutex', 'ReportFile', 'ScheduleHooks', 'ScheduleRun', 'TaskList',
            'TaskReporter', 'TaskShell',
        ];
        foreach ($classes as $class) {
            require __DIR__ . "/schedule/$class.php";
        }
        $channel = Channel::attach($forked);
        $order = $channel->receiveOneOf(['minute', 'rest', 'task', 'list']) ?? exit(1);
        $channel->close();
        $run = new ScheduleRun($order);
        ScheduleHooks::$run = $run;
        $arguments = [$run->artisanCommand(), ...$options];
        @cli_set_process_title('php artisan ' . implode(' ', $arguments));
        $listen = Closure::fromCallable([$run, 'listen']);
        BootHook::install($listen, Closure::fromCallable([ScheduleHooks::class, 'load']));

        return $arguments;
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
            $setting = (string) array_shift($arguments);
            [$name, $value] = explode('=', $setting, 2);
            $settings[$name] = (float) $value;
        }
        if ($settings['nice'] > 0 && function_exists('pcntl_setpriority')) {
            @pcntl_setpriority((int) $settings['nice']);
        }
        @cli_set_process_title('php artisan ' . implode(' ', $arguments));
        self::reportFatalErrors($channel);
        $gate = new Gate($channel, $settings, $forked);
        $listen = Closure::fromCallable([$gate, 'listen']);
        BootHook::install($listen, Closure::fromCallable([LockHooks::class, 'load']));

        return $arguments;
    }

    private static function reportFatalErrors(Channel $channel): void
    {
        register_shutdown_function(static function () use ($channel): void {
            // A process that a job forks inherits this function, and must not write to the worker's channel.
            $text = $channel->belongsToThisProcess() ? ErrorText::ofFatalError() : null;
            if ($text !== null) {
                $channel->sendText('fatal', $text);
            }
        });
    }
}
