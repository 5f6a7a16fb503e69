<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Throwable;
use Traversable;

/** A job's tags, as Horizon has them: its own tags(), or else its models. The payload is never unserialized for it. */
final class Tags
{
    private const MODEL = '/ModelIdentifier":\d+:\{s:5:"class";s:\d+:"([^"]+)";'
        . 's:2:"id";(i:\d+;|s:\d+:"[^"]*";|a:.*?\})/';

    /** @var list<string> */
    private array $tags = [];
    private string $awaited = '';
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
        $this->tags = Guard::run(static fn (): array => self::inPayload($payload)) ?? [];
        $class = $payload['data']['commandName'] ?? null;
        $this->awaited = !isset($payload['tags']) && is_string($class) && method_exists($class, 'tags') ? $class : '';
        if ($this->awaited === '') {
            return;
        }
        $this->pipe ??= fn (object $command, Closure $next): mixed => $next($this->readFrom($command));
        BusPipes::add($this->pipe);
    }

    /** One on each line. */
    public function text(): string
    {
        return substr(implode("\n", $this->tags), 0, 500);
    }

    private function readFrom(object $command): object
    {
        if ($command::class === $this->awaited && method_exists($command, 'tags')) {
            $this->awaited = '';
            try {
                $own = $command->tags();
                $own = $own instanceof Traversable ? iterator_to_array($own) : (array) $own;
                $this->tags = array_map('strval', array_values($own)) ?: $this->tags;
            } catch (Throwable) {
                // The job must run all the same.
            }
        }

        return $command;
    }
}
