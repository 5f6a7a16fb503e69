<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;

/** Reaches the few protected members of Laravel's classes that have no accessor. */
final class ProtectedAccess
{
    /** @var array<string, Closure> By class. Binding a closure costs more than the access itself. */
    private static array $getters = [];
    /** @var array<string, Closure> */
    private static array $setters = [];

    public static function has(object $object, string $property): bool
    {
        return property_exists($object, $property);
    }

    public static function get(object $object, string $property): mixed
    {
        $get = self::$getters[$object::class] ??= Closure::bind(
            static fn (object $object, string $property): mixed => $object->$property ?? null,
            null,
            $object,
        );

        return $get($object, $property);
    }

    public static function set(object $object, string $property, mixed $value): void
    {
        $set = self::$setters[$object::class] ??= Closure::bind(
            static fn (object $object, string $property, mixed $value): mixed => $object->$property = $value,
            null,
            $object,
        );
        $set($object, $property, $value);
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
