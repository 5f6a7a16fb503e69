<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job;

/**
 * Recognises a job that needs a class which this release lacks. The next release has probably dispatched it, and this
 * worker could only fail it.
 */
final class MissingClasses
{
    /** During a rollback, the seconds between two looks at a job that is not held. */
    public const ROLLBACK_DELAY = 30;

    /** The web servers may be deployed this much sooner than the workers' host. After that, Laravel fails the job. */
    private const GRACE_SECONDS = 10;
    /** A job waits this long if another release is on disk, but its deploy has not begun or was refused. */
    private const DEPLOY_WAIT_SECONDS = 900;
    private const LEFT_AT_KEY = 'drover:left_at';

    /** The app's `directory` as it is configured, with its symlinks unresolved. */
    public string $directory = '';
    /** The web servers may still run the newer release, so a job then waits for as long as it takes. */
    public bool $isRolledBack = false;
    private string $release;
    private int $bootedAt;
    /** @var array<string, true> */
    private array $present = [];

    public function __construct()
    {
        $this->release = (string) getcwd();
        $this->bootedAt = (int) $_SERVER['REQUEST_TIME'];
    }

    /** @return array{string, string}|null the class, and the body to put back; null if the job is to run here */
    public function preparePutBack(Job $job): ?array
    {
        $payload = (array) $job->payload();
        $class = $this->firstMissingClass($payload);
        $deadline = ($payload['retryUntil'] ?? 0) ?: PHP_INT_MAX;
        // A job that is close to its retryUntil would fail without running if it were put back. Here it has a chance.
        if ($class === null || time() + 3 > $deadline) {
            return null;
        }
        $leftAt = $payload[self::LEFT_AT_KEY] ?? null;
        if ($leftAt !== null) {
            $waitSeconds = $this->isOutdated() ? self::DEPLOY_WAIT_SECONDS : self::GRACE_SECONDS;

            return $this->isRolledBack || time() - $leftAt < $waitSeconds ? [$class, $job->getRawBody()] : null;
        }

        // The key is appended as text, because encoding the payload again could change a number or an empty object.
        $withoutLastBrace = substr(rtrim($job->getRawBody()), 0, -1);

        return [$class, $withoutLastBrace . ',"' . self::LEFT_AT_KEY . '":' . time() . '}'];
    }

    /** @param array<mixed> $payload */
    private function firstMissingClass(array $payload): ?string
    {
        $command = $payload['data']['command'] ?? null;
        $name = $payload['data']['commandName'] ?? null;
        $inside = is_string($command) ? SerializedClasses::in($command) : [];
        // A job that was pushed as `Class@method` has no command. Its handler may also be a name in the container.
        $handler = is_string($payload['job'] ?? null) ? explode('@', $payload['job'])[0] : '';
        $isClass = !isset($this->present[$handler])
            && str_contains($handler, '\\')
            && !Container::getInstance()->bound($handler);
        foreach ([$isClass ? $handler : null, $name, ...$inside] as $class) {
            if (is_string($class) && !isset($this->present[$class]) && !$this->exists($class)) {
                return $class;
            }
        }

        return null;
    }

    /** The class is loaded only if Composer has no file for it, so that an error in that file stays the job's own. */
    private function exists(string $class): bool
    {
        if (!class_exists($class, false)) {
            Autoloaders::forgetMissingClasses();
            if (Autoloaders::findFile($class) === null && !class_exists($class)) {
                return false;
            }
        }

        $this->present[$class] = true;

        return true;
    }

    /** Whether another release is on disk, whose workers have not started yet. */
    private function isOutdated(): bool
    {
        clearstatcache(true);

        return ($this->directory !== '' && realpath($this->directory) !== $this->release)
            || @filemtime("$this->release/vendor/composer/autoload_classmap.php") > $this->bootedAt;
    }
}
