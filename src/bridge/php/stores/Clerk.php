<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Bootstrap\BootProviders;
use RuntimeException;
use Throwable;

/** Answers one request about failed jobs, batches or locks. It comes on standard input; the answer goes to file 3. */
final class Clerk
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
        $said = trim($app[Kernel::class]->output());

        return $status === 0 ? $said : throw new RuntimeException($said);
    }

    /** @param array<string, string> $request */
    public static function limit(array $request): int
    {
        return max(1, min(1000, (int) ($request['limit'] ?? 50)));
    }

    /**
     * @param array<string, string> $request
     * @return list<string>
     */
    public static function ids(array $request): array
    {
        return array_values(array_unique(preg_split('/[\s,]+/', $request['ids'] ?? '', -1, PREG_SPLIT_NO_EMPTY) ?: []))
            ?: throw new RuntimeException('name at least one id');
    }

    /**
     * Carries on past one that fails.
     *
     * @param iterable<string> $ids
     * @return array{count: int, error_count: int, errors: list<string>}
     */
    public static function each(iterable $ids, callable $action): array
    {
        $result = ['count' => 0, 'error_count' => 0, 'errors' => []];
        foreach ($ids as $id) {
            try {
                $action($id);
                $result['count']++;
            } catch (Throwable $error) {
                if ($result['error_count']++ < 20) {
                    $result['errors'][] = "$id: " . substr(Channel::describe(Channel::cause($error)), 0, 500);
                }
            }
        }

        return $result;
    }

    private static function serve(Application $app): int
    {
        require __DIR__ . '/Batches.php';
        require __DIR__ . '/FailedJobs.php';
        require __DIR__ . '/Locks.php';
        $request = json_decode((string) stream_get_contents(STDIN), true);
        [$store, $action] = explode('-', $request['command']);
        try {
            $app->loadDeferredProviders();
            $records = match ($store) {
                'failed' => new FailedJobs($app),
                'locks' => new Locks($app),
                default => new Batches($app),
            };
            $answer = Channel::encode($records->$action($request));
        } catch (Throwable $error) {
            $answer = Channel::describe(Channel::cause($error));
        }
        file_put_contents('php://fd/3', $answer);

        return isset($error) ? 1 : 0;
    }
}
