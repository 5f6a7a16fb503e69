<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Throwable;
use Traversable;

/**
 * Finds a job's tags as Horizon does: from its own tags() method, or else from its models. The payload is never
 * unserialized for that.
 */
final class JobTags
{
    private const MODEL = '/ModelIdentifier":\d+:\{s:5:"class";s:\d+:"([^"]+)";'
        . 's:2:"id";(i:\d+;|s:\d+:"[^"]*";|a:.*?\})/';

    /** @var list<string> */
    private array $tags = [];
    /** The class whose tags() is to be called when its object passes through the bus. */
    private string $awaitedClass = '';
    private ?Closure $pipe = null;

    /**
     * @param array<string, mixed> $payload
     * @return list<string>
     */
    public static function inPayload(array $payload): array
    {
        $tags = array_values(array_filter((array) ($payload['tags'] ?? []), 'is_string'));
        $command = $payload['data']['command'] ?? null;
        if ($tags !== [] || !is_string($command) || !preg_match_all(self::MODEL, $command, $models, PREG_SET_ORDER)) {
            return $tags;
        }
        foreach ($models as [, $class, $ids]) {
            $pattern = $ids[0] === 'a' ? '/i:\d+;(?|i:(\d+)|s:\d+:"([^"]*)");/' : '/^(?|i:(\d+)|s:\d+:"(.*)")/';
            preg_match_all($pattern, $ids, $keys);
            array_push($tags, ...array_map(static fn (string $key): string => "$class:$key", $keys[1]));
        }

        return array_slice($tags, 0, 20);
    }

    /** @param array<string, mixed> $payload */
    public function begin(array $payload): void
    {
        $this->tags = ErrorGuard::run(static fn (): array => self::inPayload($payload)) ?? [];
        $class = $payload['data']['commandName'] ?? null;
        $hasOwnTags = !isset($payload['tags']) && is_string($class) && method_exists($class, 'tags');
        $this->awaitedClass = $hasOwnTags ? $class : '';
        if ($this->awaitedClass === '') {
            return;
        }
        $this->pipe ??= function (object $command, Closure $next): mixed {
            $this->readFrom($command);

            return $next($command);
        };
        BusPipes::add($this->pipe);
    }

    public function asLines(): string
    {
        return substr(implode("\n", $this->tags), 0, 500);
    }

    private function readFrom(object $command): void
    {
        if ($command::class !== $this->awaitedClass || !method_exists($command, 'tags')) {
            return;
        }
        $this->awaitedClass = '';
        try {
            $tags = $command->tags();
            $tags = $tags instanceof Traversable ? iterator_to_array($tags) : (array) $tags;
            $this->tags = array_map('strval', array_values($tags)) ?: $this->tags;
        } catch (Throwable) {
            // The job must run all the same.
        }
    }
}
