<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Broadcasting\BroadcastEvent;
use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Events\CallQueuedListener;
use Illuminate\Mail\SendQueuedMailable;
use Illuminate\Notifications\SendQueuedNotifications;
use Illuminate\Queue\CallQueuedHandler;
use Illuminate\Queue\Failed\DatabaseUuidFailedJobProvider;
use Illuminate\Queue\Jobs\DatabaseJob;
use Illuminate\Queue\Jobs\RedisJob;
use Illuminate\Queue\Jobs\SqsJob;
use ReflectionClass;
use Traversable;

/**
 * A job's tags: what its own tags() gives, and `Class:id` for each of its models. The models are read from the
 * payload's text, and tags() is called on the object that Laravel has made to run the job.
 */
final class JobTags
{
    /** A failed job's payload has its own tags under this key, so this is a stored format. */
    private const STORED_KEY = 'drover:tags';
    private const MODEL = '/ModelIdentifier":\d+:\{s:5:"class";s:\d+:"([^"]+)";'
        . 's:2:"id";(i:\d+;|s:\d+:"[^"]*";|a:.*?\})/';
    /** Each of these runs another object, which its property holds. */
    private const WRAPPERS = [
        SendQueuedMailable::class => 'mailable',
        SendQueuedNotifications::class => 'notification',
        BroadcastEvent::class => 'event',
    ];
    private const OWN_TAG_LIMIT = 100;
    private const REPORTED_BYTES = 500;

    /** @var list<string> */
    private array $inPayload = [];
    /** @var list<string> */
    private array $own = [];
    /** The class of the object whose tags are still to be read. */
    private string $awaitedClass = '';
    private ?Closure $pipe = null;

    /** @param Closure(): void $onOwnTags Called once the running job's own tags are known, if it has any. */
    public function __construct(private Closure $onOwnTags)
    {
    }

    /**
     * @param array<mixed> $payload
     * @return list<string>
     */
    public static function inPayload(array $payload): array
    {
        // Horizon stores a job's tags when it is pushed.
        $stored = array_merge((array) ($payload['tags'] ?? []), (array) ($payload[self::STORED_KEY] ?? []));
        $tags = array_values(array_filter($stored, 'is_string'));
        $command = $payload['data']['command'] ?? null;
        preg_match_all(self::MODEL, is_string($command) ? $command : '', $models, PREG_SET_ORDER);
        foreach ($models as [, $class, $ids]) {
            $pattern = $ids[0] === 'a' ? '/i:\d+;(?|i:(\d+)|s:\d+:"([^"]*)");/' : '/^(?|i:(\d+)|s:\d+:"(.*)")/';
            preg_match_all($pattern, $ids, $keys);
            array_push($tags, ...array_map(static fn (string $key): string => "$class:$key", $keys[1]));
        }

        return array_values(array_unique($tags));
    }

    /** @param array<string, mixed> $payload */
    public function begin(array $payload): void
    {
        $this->own = [];
        $this->awaitedClass = '';
        $this->inPayload = ErrorGuard::run(static fn (): array => self::inPayload($payload)) ?? [];
    }

    /**
     * It may load the job's class, so call it only once the job's start has been reported.
     *
     * @param array<string, mixed> $payload
     */
    public function awaitOwnTags(array $payload): void
    {
        $class = $payload['data']['commandName'] ?? null;
        if (isset($payload['tags']) || !is_string($class)) {
            return;
        }
        $isWrapper = isset(self::WRAPPERS[$class]) || $class === CallQueuedListener::class;
        if (!$isWrapper && !method_exists($class, 'tags')) {
            return;
        }
        $this->awaitedClass = $class;
        $this->pipe ??= function (object $command, Closure $next): mixed {
            // The job must run even if its tags() throws.
            ErrorGuard::run(fn () => $this->readFrom($command));

            return $next($command);
        };
        BusPipes::add($this->pipe);
    }

    /** As many whole tags as the master keeps, one on each line. */
    public function asLines(): string
    {
        if ($this->own === [] && $this->inPayload === []) {
            return '';
        }
        $lines = '';
        foreach (array_slice(array_unique([...$this->own, ...$this->inPayload]), 0, 20) as $tag) {
            $lines .= strlen($lines) + strlen($tag) <= self::REPORTED_BYTES ? strtr($tag, "\n", ' ') . "\n" : '';
        }

        return rtrim($lines, "\n");
    }

    /**
     * Call once the job has failed, before Laravel stores its body. The job has then left its queue and has no record
     * yet, so this must run none of the app's code.
     */
    public function addToBodyOf(Job $job): void
    {
        $body = $this->bodyWithTags($job);
        if ($body === null) {
            return;
        }
        if ($job instanceof DatabaseJob) {
            ProtectedAccess::get($job->getJobRecord(), 'record')->payload = $body;
        } elseif ($job instanceof RedisJob) {
            ProtectedAccess::set($job, 'job', $body);
        } elseif ($job instanceof SqsJob) {
            ProtectedAccess::set($job, 'job', ['Body' => $body] + $job->getSqsJob());
        }
    }

    /** For a job that Laravel has failed without running it. Call only once its record is stored. */
    public function addToRecordOf(Job $job): void
    {
        $payload = $job->payload();
        if ($this->awaitedClass === '' || !self::namesClassWithTags($payload)) {
            return;
        }
        $app = Container::getInstance();
        $store = $app->make('queue.failer');
        if (!$store instanceof DatabaseUuidFailedJobProvider) {
            return;
        }
        $getCommand = ProtectedAccess::method($app->make(CallQueuedHandler::class), 'getCommand');
        $this->readFrom($getCommand?->__invoke($payload['data']));
        $body = $this->bodyWithTags($job);
        if ($body !== null) {
            $table = ProtectedAccess::method($store, 'getTable')?->__invoke();
            $table->where('uuid', $payload['uuid'])->update(['payload' => $body]);
        }
    }

    /** Null if there is nothing to add. */
    private function bodyWithTags(Job $job): ?string
    {
        return $this->own === [] ? null : self::addToBody($job->getRawBody(), $this->own);
    }

    /**
     * Null if there is nothing to add.
     *
     * @param list<string> $tags
     */
    public static function addToBody(string $body, array $tags): ?string
    {
        $body = rtrim($body);
        $key = '"' . self::STORED_KEY . '":';
        if ($tags === [] || str_contains($body, $key) || !str_ends_with($body, '}')) {
            return null;
        }

        return substr($body, 0, -1) . ",$key" . json_encode($tags, JSON_INVALID_UTF8_SUBSTITUTE) . '}';
    }

    /** @param array<string, mixed> $payload */
    private static function namesClassWithTags(array $payload): bool
    {
        $hasTags = static fn (mixed $class): bool => is_string($class) && method_exists($class, 'tags');

        return $hasTags($payload['data']['commandName']) || $hasTags($payload['displayName'] ?? null);
    }

    private function readFrom(object $command): void
    {
        if ($command::class !== $this->awaitedClass) {
            return;
        }
        $this->awaitedClass = '';
        $this->own = self::ofCommand($command);
        if ($this->own !== []) {
            ($this->onOwnTags)();
        }
    }

    /** @return list<string> What the tags() of the job, or of what it wraps, gives. */
    public static function ofCommand(object $command): array
    {
        $tags = $command instanceof CallQueuedListener
            ? self::ofListener($command)
            : self::of(isset(self::WRAPPERS[$command::class]) ? $command->{self::WRAPPERS[$command::class]} : $command);

        return array_slice($tags, 0, self::OWN_TAG_LIMIT);
    }

    /**
     * As under Horizon, the listener is given the event, and its constructor is not called. So one with a
     * destructor is left alone.
     *
     * @return list<string>
     */
    private static function ofListener(CallQueuedListener $command): array
    {
        $event = is_array($command->data) ? $command->data[0] ?? null : null;
        $listener = method_exists($command->class, 'tags') && !method_exists($command->class, '__destruct')
            ? (new ReflectionClass($command->class))->newInstanceWithoutConstructor()
            : null;

        // An observer's event is a model, whose tags() is likely a relation.
        return [...self::of($listener, $event), ...($event instanceof Model ? [] : self::of($event))];
    }

    /** @return list<string> */
    private static function of(mixed $object, mixed ...$arguments): array
    {
        $tags = is_object($object) && method_exists($object, 'tags') ? $object->tags(...$arguments) : [];
        $tags = $tags instanceof Traversable ? iterator_to_array($tags) : (array) $tags;

        return array_map('strval', array_values($tags));
    }
}
