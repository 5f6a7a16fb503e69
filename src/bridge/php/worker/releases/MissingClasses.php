<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job;

/** Tells a job that the next release has dispatched, and that this worker would only fail. */
final class MissingClasses
{
    /** The web tier may be deployed this much sooner than the workers' host. After that, Laravel fails the job. */
    private const GRACE = 10;
    /** While another release is in place, but its deploy has not come or was refused. */
    private const LONGEST_WAIT = 900;
    private const MARK = 'drover:left_at';

    /** The app's `directory`, as the file gives it. */
    public string $directory = '';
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
    public function reasonToLeave(Job $job): ?array
    {
        $payload = (array) $job->payload();
        $class = $this->firstIn($payload);
        // Past its deadline it would fail unrun, and here it has a chance.
        if ($class === null || time() + 3 > (($payload['retryUntil'] ?? 0) ?: PHP_INT_MAX)) {
            return null;
        }
        $leftAt = $payload[self::MARK] ?? null;
        if ($leftAt !== null) {
            $patience = $this->isOutdated() ? self::LONGEST_WAIT : self::GRACE;

            return time() - $leftAt < $patience ? [$class, $job->getRawBody()] : null;
        }

        // As text, so that no number or empty object of the job's is encoded anew.
        return [$class, substr(rtrim($job->getRawBody()), 0, -1) . ',"' . self::MARK . '":' . time() . '}'];
    }

    /** @param array<mixed> $payload */
    private function firstIn(array $payload): ?string
    {
        $command = $payload['data']['command'] ?? null;
        $name = $payload['data']['commandName'] ?? null;
        $inside = is_string($command) ? SerializedClasses::in($command) : [];
        // A job that was pushed as `Class@method` has no command. Its handler may also be a name in the container.
        $handler = is_string($payload['job'] ?? null) ? explode('@', $payload['job'])[0] : '';
        $isClass = str_contains($handler, '\\') && !Container::getInstance()->bound($handler);
        foreach (array_filter([$isClass ? $handler : null, $name, ...$inside], 'is_string') as $class) {
            if (!isset($this->present[$class]) && !$this->exists($class)) {
                return $class;
            }
        }

        return null;
    }

    /** It is loaded only if Composer has no file for it, so that an error in that file stays the job's own. */
    private function exists(string $class): bool
    {
        if (!class_exists($class, false)) {
            Autoloaders::forgetMisses();
            if (Autoloaders::findFile($class) === null && !class_exists($class)) {
                return false;
            }
        }

        return $this->present[$class] = true;
    }

    /** Whether another release is in place, whose workers are still to come. */
    private function isOutdated(): bool
    {
        clearstatcache(true);

        return ($this->directory !== '' && realpath($this->directory) !== $this->release)
            || @filemtime("$this->release/vendor/composer/autoload_classmap.php") > $this->bootedAt;
    }
}
