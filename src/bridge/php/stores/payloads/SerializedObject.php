<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** An object as serialize() has written it. Its class is only a name, and is never loaded. */
final class SerializedObject
{
    /** @param array<mixed>|null $members Null for what has only a name, such as an enum's case. */
    public function __construct(public string $class, public ?array $members = null)
    {
    }
}
