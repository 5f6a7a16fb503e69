<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;

/** Reaches the few protected members of Laravel's classes that have no accessor. */
final class ProtectedAccess
{
    public static function has(object $object, string $property): bool
    {
        return property_exists($object, $property);
    }

    public static function get(object $object, string $property): mixed
    {
        return Closure::bind(static fn (): mixed => $object->$property ?? null, null, $object)();
    }

    public static function set(object $object, string $property, mixed $value): void
    {
        $assign = static function () use ($object, $property, $value): void {
            $object->$property = $value;
        };
        Closure::bind($assign, null, $object)();
    }

    public static function getStatic(object $object, string $property): mixed
    {
        return Closure::bind(static fn (): mixed => $object::$$property ?? null, null, $object)();
    }

    /** Returns a closure that calls the method, or null if the object has no such method. */
    public static function method(object $object, string $name): ?Closure
    {
        $call = static fn (mixed ...$arguments): mixed => $object->$name(...$arguments);

        return method_exists($object, $name) ? Closure::bind($call, null, $object) : null;
    }
}
