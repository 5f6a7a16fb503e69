<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Bootstrap\BootProviders;
use RuntimeException;
use Throwable;

/**
 * Answers one request about jobs, batches or locks. The request comes on standard input, and the answer goes to file
 * descriptor 3. A command such as `failed-retry` names a store and the public method to call on it.
 */
final class StoreRequest
{
    public static function listen(Container $app): void
    {
        assert($app instanceof Application);
        $app->afterBootstrapping(BootProviders::class, static fn () => exit(self::serve($app)));
    }

    /**
     * Runs one of Laravel's own commands, and returns what it printed.
     *
     * @param array<string, mixed> $arguments
     */
    public static function artisan(Application $app, string $command, array $arguments): string
    {
        $status = $app[Kernel::class]->call($command, $arguments);
        $output = trim($app[Kernel::class]->output());
        if ($status !== 0) {
            throw new RuntimeException($output);
        }

        return $output;
    }

    /** Loads the app's console routes and commands, as a worker has them before it runs any of the app's code. */
    public static function finishBoot(): void
    {
        ErrorGuard::run(static fn () => Container::getInstance()->make(Kernel::class)->bootstrap());
    }

    /** @param array<string, string> $request */
    public static function limit(array $request): int
    {
        return max(1, min(1000, (int) ($request['limit'] ?? 50)));
    }

    /**
     * The count that an operator has agreed to. More jobs may have come to match since.
     *
     * @param array<string, string> $request
     */
    public static function atMost(array $request): int
    {
        $count = $request['at_most'] ?? (string) PHP_INT_MAX;
        if (!preg_match('/^\d+$/', $count)) {
            throw new RuntimeException('`at_most` is a number of jobs');
        }

        return (int) $count;
    }

    /**
     * @param array<string, string> $request
     * @return list<string>
     */
    public static function ids(array $request): array
    {
        $ids = preg_split('/[\s,]+/', $request['ids'] ?? '', -1, PREG_SPLIT_NO_EMPTY);
        if (!$ids) {
            throw new RuntimeException('name at least one id');
        }

        return array_values(array_unique($ids));
    }

    /**
     * The answer to a change that has affected this many records without an error.
     *
     * @return array{count: int, error_count: int, errors: list<string>}
     */
    public static function succeeded(int $count): array
    {
        return ['count' => $count, 'error_count' => 0, 'errors' => []];
    }

    /**
     * Calls the action for each id, and carries on if it throws. The answer lists the first 20 errors.
     *
     * @param iterable<string> $ids
     * @return array{count: int, error_count: int, errors: list<string>}
     */
    public static function each(iterable $ids, callable $action): array
    {
        $result = self::succeeded(0);
        foreach ($ids as $id) {
            try {
                $action($id);
                $result['count']++;
            } catch (Throwable $error) {
                $result['error_count']++;
                if (count($result['errors']) < 20) {
                    $result['errors'][] = "$id: " . substr(ErrorText::withoutQuery($error), 0, 500);
                }
            }
        }

        return $result;
    }

    /** The master's directory may hold files of an earlier version too, so each is loaded only when it is used. */
    private static function loadClasses(): void
    {
        spl_autoload_register(static function (string $class): void {
            $name = substr($class, strlen(__NAMESPACE__) + 1);
            $folders = str_starts_with($class, __NAMESPACE__) ? ['', 'payloads/', 'waiting/', 'running/'] : [];
            foreach ($folders as $folder) {
                if (is_file(__DIR__ . "/$folder$name.php")) {
                    require __DIR__ . "/$folder$name.php";

                    return;
                }
            }
        });
    }

    private static function serve(Application $app): int
    {
        self::loadClasses();
        $request = json_decode((string) stream_get_contents(STDIN), true);
        [$store, $action] = explode('-', $request['command']);
        $file = new AnswerFile();
        try {
            $app->loadDeferredProviders();
            $records = match ($store) {
                'failed' => new FailedJobs($app),
                'locks' => new Locks($app),
                'waiting' => new WaitingJobs($app),
                'changes' => new WaitingChanges($app, $file),
                'running' => new RunningJobs($app, $file),
                default => new Batches($app),
            };
            $result = $records->$action($request);
            $answer = Channel::encode($result);
            $status = 0;
        } catch (Throwable $error) {
            $answer = ErrorText::withoutQuery($error);
            $status = 1;
        }
        $file->finish($answer);

        return $status;
    }
}
