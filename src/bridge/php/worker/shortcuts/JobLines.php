<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Queue\Console\WorkCommand;
use Illuminate\Queue\Events\JobProcessed;
use Illuminate\Queue\Events\JobProcessing;
use ReflectionFunction;
use ReflectionMethod;
use Symfony\Component\Console\Output\OutputInterface;
use Symfony\Component\Console\Terminal;

/**
 * Prints a job's RUNNING and DONE lines as Laravel does. Laravel puts each dot of a line in a colour tag of its own,
 * and to parse those takes longer than all the rest of a short job.
 *
 * Every other case is left to Laravel's own listener: a failure, a release, a sync job, a job of over a second, and any
 * option that changes the lines.
 */
final class JobLines
{
    private const COMMAND_METHODS = ['writeOutput', 'writeOutputForCli', 'listenForEvents', 'now'];

    private object $output;
    private OutputInterface $stream;
    private int $width;
    private int $second = 0;
    private string $time = '';

    private function __construct(private WorkCommand $command, private JobReporter $jobs)
    {
        $this->output = $command->getOutput();
        $this->stream = $command->getOutput()->getOutput();
        $this->width = (new Terminal())->getWidth();
    }

    /** Call once the command has registered its listeners. */
    public static function install(WorkCommand $command, Dispatcher $events, JobReporter $jobs): void
    {
        $listeners = ProtectedAccess::get($events, 'listeners');
        if (!is_array($listeners) || !self::hasUsualLines($command)) {
            return;
        }
        $lines = new self($command, $jobs);
        foreach ([JobProcessing::class, JobProcessed::class] as $name) {
            foreach ($listeners[$name] ?? [] as $index => $listener) {
                if (self::onlyPrints($listener, $command)) {
                    $listeners[$name][$index] = static function (object $event) use ($lines, $listener): void {
                        $lines->print($event, $listener);
                    };
                }
            }
        }
        ProtectedAccess::set($events, 'listeners', $listeners);
    }

    /** Laravel has had them since 9.41. No feature marks that, so its source is asked. */
    private static function hasUsualLines(WorkCommand $command): bool
    {
        foreach (self::COMMAND_METHODS as $name) {
            $method = method_exists($command, $name) ? new ReflectionMethod($command, $name) : null;
            if ($method !== null && $method->class !== WorkCommand::class) {
                return false;
            }
        }
        $source = (string) file_get_contents((string) (new ReflectionMethod($command, 'writeOutput'))->getFileName());
        $output = $command->getOutput();

        return str_contains($source, '>RUNNING<')
            && $output->getVerbosity() === OutputInterface::VERBOSITY_NORMAL
            && !$output->isDecorated()
            && !($command->hasOption('json') && $command->option('json'));
    }

    /** Laravel's listener has a single statement. One that is longer does something else as well. */
    private static function onlyPrints(mixed $listener, WorkCommand $command): bool
    {
        if (!$listener instanceof Closure) {
            return false;
        }
        $closure = new ReflectionFunction($listener);

        return $closure->getClosureThis() === $command
            && $closure->getClosureScopeClass()?->name === WorkCommand::class
            && $closure->getEndLine() - $closure->getStartLine() <= 2;
    }

    private function print(mixed $event, Closure $laravelListener): void
    {
        $name = $this->jobs->displayNameOf($event->job);
        // Laravel would take brackets for tags and trim the name, and a package's job may name itself in another way.
        $isPlain = $name !== null
            && strpbrk($name, '<>') === false
            && rtrim($name) === $name
            && str_starts_with($event->job::class, 'Illuminate\\');
        // A job that calls `queue:work` itself gives the command another output.
        $ending = $isPlain && $this->command->getOutput() === $this->output ? $this->endingFor($event) : null;
        if ($ending === null) {
            $laravelListener($event);

            return;
        }
        $dots = str_repeat('.', max(0, $this->width - mb_strlen($name) - strlen($ending) - 26));
        $this->stream->write("  {$this->time()} $name $dots $ending\n", false, OutputInterface::OUTPUT_RAW);
    }

    /** Null if the line is Laravel's to print. */
    private function endingFor(mixed $event): ?string
    {
        if ($event instanceof JobProcessing) {
            ProtectedAccess::set($this->command, 'latestStartedAt', microtime(true));

            return 'RUNNING';
        }
        $milliseconds = 1000 * (microtime(true) - ProtectedAccess::get($this->command, 'latestStartedAt'));

        return $milliseconds > 1000 || $event->job->isReleased() ? null : number_format($milliseconds, 2) . 'ms DONE';
    }

    private function time(): string
    {
        $second = time();
        if ($second !== $this->second) {
            $this->second = $second;
            $now = ProtectedAccess::method($this->command, 'now') ?? 'now';
            $this->time = $now()->format('Y-m-d H:i:s');
        }

        return $this->time;
    }
}
