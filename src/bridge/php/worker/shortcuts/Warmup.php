<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * Loads the classes of Laravel's that every job needs, before the worker says that it is ready. In a deploy, a new
 * worker would otherwise compile them while its first job waits and an old worker could have taken it.
 */
final class Warmup
{
    private const CLASSES = [
        'Illuminate\Bus\Dispatcher',
        'Illuminate\Bus\Queueable',
        'Illuminate\Log\Context\Repository',
        'Illuminate\Log\LogManager',
        'Illuminate\Pipeline\Pipeline',
        'Illuminate\Queue\CallQueuedHandler',
        'Illuminate\Queue\InteractsWithQueue',
        'Illuminate\Queue\Jobs\Job',
        'Illuminate\Queue\Jobs\JobName',
        'Illuminate\Queue\SerializesModels',
        'Illuminate\Support\Carbon',
        'Illuminate\Support\Collection',
    ];

    public static function run(): void
    {
        foreach (self::CLASSES as $class) {
            ErrorGuard::run(static fn (): bool => class_exists($class));
        }
    }
}
