<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Queue\CallQueuedHandler;

/** Makes a waiting job's object, for the two things that only the object knows: its own tags, and its unique lock. */
final class JobObject
{
    public static int $jobsWithUnreadTags = 0;

    /** Runs the app's code, and loads the job's models. Throws if one of them is gone. */
    public static function of(Payload $payload): object
    {
        $getCommand = ProtectedAccess::method(Container::getInstance()->make(CallQueuedHandler::class), 'getCommand');

        return $getCommand?->__invoke(['command' => $payload->command()]);
    }

    /**
     * No object is made unless one of the job's classes has tags(). A destructor might act as if the job had run, so a
     * job with one is left alone.
     *
     * @return list<string>
     */
    public static function ownTags(Payload $payload): array
    {
        $classes = [$payload->commandClass(), $payload->name(), ...SerializedClasses::in($payload->command())];
        if ($payload->command() === '' || !self::anyHas($classes, 'tags')) {
            return [];
        }
        $read = static fn (): array => JobTags::ofCommand(self::of($payload));
        $tags = self::anyHas($classes, '__destruct') ? null : ErrorGuard::run($read);
        self::$jobsWithUnreadTags += $tags === null ? 1 : 0;

        return $tags ?? [];
    }

    /** @param list<string> $classes */
    private static function anyHas(array $classes, string $method): bool
    {
        foreach ($classes as $class) {
            // A model's tags() is likely a relation.
            if (self::exists($class) && method_exists($class, $method) && !is_subclass_of($class, Model::class)) {
                return true;
            }
        }

        return false;
    }

    /** It remembers the answer, since the autoloader would look for a missing class once for each job. */
    public static function exists(string $class): bool
    {
        static $known = [];
        if (count($known) > 10_000) {
            $known = [];
        }

        return $known[$class] ??= ErrorGuard::run(static fn (): bool => class_exists($class)) ?? false;
    }
}
