<?php

declare(strict_types=1);

namespace Drover\Bridge;

use ArrayAccess;
use Closure;
use Illuminate\Container\Container;
use Illuminate\Foundation\Bootstrap\BootProviders;
use Illuminate\Queue\Console\WorkCommand;

/**
 * Finds the moment, inside an unchanged artisan, when the container exists and no provider has booted.
 *
 * An autoloader sees that moment if it is asked first. Composer puts its own in front, and straight afterwards looks
 * into a global array; this object stands in for that array, and uses the look to get in front again.
 *
 * @implements ArrayAccess<string, bool>
 */
final class Hook implements ArrayAccess
{
    private function __construct(private ?Closure $listen, private ?Closure $load)
    {
    }

    /**
     * @param Closure(Container): void $listen
     * @param Closure(string): void|null $load An autoloader that must come before the app's.
     */
    public static function install(Closure $listen, ?Closure $load = null): void
    {
        $GLOBALS['__composer_autoload_files'] = $hook = new self($listen, $load);
        spl_autoload_register([$hook, 'onLoad'], true, true);
    }

    public function onLoad(string $class): void
    {
        $this->load?->__invoke($class);
        if ($class !== BootProviders::class && $class !== WorkCommand::class) {
            return;
        }
        // Once is enough, but unregistering in the middle of a load would make PHP skip the next autoloader.
        [$listen, $this->listen] = [$this->listen, null];
        $listen?->__invoke(Container::getInstance());
    }

    public function offsetExists(mixed $offset): bool
    {
        $GLOBALS['__composer_autoload_files'] = [];
        spl_autoload_unregister([$this, 'onLoad']);
        spl_autoload_register([$this, 'onLoad'], true, true);

        return false;
    }

    public function offsetGet(mixed $offset): bool
    {
        return false;
    }

    public function offsetSet(mixed $offset, mixed $value): void
    {
        $this->offsetExists($offset);
        $GLOBALS['__composer_autoload_files'][$offset] = $value;
    }

    public function offsetUnset(mixed $offset): void
    {
    }
}
