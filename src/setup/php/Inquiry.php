<?php

declare(strict_types=1);

namespace Drover\Setup;

use Illuminate\Contracts\Console\Kernel;
use Illuminate\Foundation\Application;
use RuntimeException;
use Throwable;

/** Boots the app in the working directory, and answers one question about it. */
final class Inquiry
{
    /** @var array<string, mixed> */
    private static array $answer = [];
    private static bool $finished = false;

    /** @param array<string, mixed> $question `about` is health, outline or horizon */
    public static function answer(array $question, float $limit): void
    {
        // Drover kills this process at the limit. The alarm is for when Drover itself is interrupted.
        if ($limit > 0 && function_exists('pcntl_alarm')) {
            pcntl_alarm((int) $limit + 2);
        }
        // With a short timeout, a server that does not answer becomes one finding, and the other checks still run.
        ini_set('default_socket_timeout', '5');
        $pid = getmypid();
        register_shutdown_function(static function () use ($pid): void {
            // A process that the app forks inherits this function, and must not answer too.
            if (getmypid() === $pid) {
                self::send();
            }
        });

        // These facts are collected before the boot, since they are what most often keeps an app from booting.
        self::$answer = Health::describePhp() + ['unwritable' => Health::unwritable(getcwd() . '/storage')];
        try {
            $app = self::boot($question['arguments'] ?? []);
            $facts = match ($question['about']) {
                'horizon' => HorizonPlan::describe($app, $question['environment']),
                'outline' => Outline::describe($app),
                default => Health::describe($app, $question['connections'])
                    + ['missing_classes' => Health::missingClasses($question['classes'] ?? [])],
            };
            self::$answer = $facts + self::$answer;
        } catch (Throwable $error) {
            self::$answer['error'] = Secrets::describe($error);
        }
        self::$finished = true;
    }

    /** @param list<string> $arguments */
    private static function boot(array $arguments): Application
    {
        if (!is_file('vendor/autoload.php')) {
            throw new RuntimeException('there is no vendor/autoload.php; run composer install');
        }
        $_SERVER['argv'] = ['artisan', ...$arguments];
        $_SERVER['argc'] = count($_SERVER['argv']);
        $GLOBALS['argv'] = $_SERVER['argv'];
        $GLOBALS['argc'] = $_SERVER['argc'];
        define('LARAVEL_START', microtime(true));
        require getcwd() . '/vendor/autoload.php';
        $app = require getcwd() . '/bootstrap/app.php';
        $app->make(Kernel::class)->bootstrap();

        return $app;
    }

    /**
     * Standard input is a file that holds the question. The answer is appended to that file, so that nothing that the
     * app prints can get mixed into it.
     */
    private static function send(): void
    {
        ini_set('memory_limit', '-1');
        if (!self::$finished) {
            $error = error_get_last();
            $isFatal = (($error['type'] ?? 0) & (E_ERROR | E_PARSE | E_COMPILE_ERROR)) !== 0;
            self::$answer['error'] = $isFatal
                ? Secrets::hide("{$error['message']} in {$error['file']}:{$error['line']}")
                : 'it calls exit, as Laravel does for an invalid .env';
        }
        file_put_contents('php://fd/0', json_encode(self::$answer, JSON_INVALID_UTF8_SUBSTITUTE));
    }
}
