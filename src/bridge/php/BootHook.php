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
 * An autoloader sees that moment if PHP asks it first. Composer registers its own autoloader in front of all others,
 * and straight afterwards reads the global array `__composer_autoload_files`. This object takes the place of that
 * array, so Composer's first access calls it, and it then moves its autoloader to the front again.
 *
 * @implements ArrayAccess<string, bool>
 */
final class BootHook implements ArrayAccess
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
        $hook = new self($listen, $load);
        $GLOBALS['__composer_autoload_files'] = $hook;
        spl_autoload_register([$hook, 'autoload'], true, true);
    }

    public function autoload(string $class): void
    {
        $this->load?->__invoke($class);
        if ($class !== BootProviders::class && $class !== WorkCommand::class) {
            return;
        }
        // The listener runs only once. This autoloader stays registered all the same, because unregistering it in the
        // middle of a load would make PHP skip the next one.
        $listen = $this->listen;
        $this->listen = null;
        $listen?->__invoke(Container::getInstance());
    }

    public function offsetExists(mixed $offset): bool
    {
        $GLOBALS['__composer_autoload_files'] = [];
        spl_autoload_unregister([$this, 'autoload']);
        spl_autoload_register([$this, 'autoload'], true, true);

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
