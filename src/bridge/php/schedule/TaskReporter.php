<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Console\Events\ScheduledTaskFailed;
use Illuminate\Console\Events\ScheduledTaskFinished;
use Illuminate\Console\Events\ScheduledTaskSkipped;
use Illuminate\Console\Events\ScheduledTaskStarting;
use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Contracts\Events\Dispatcher;
use Throwable;

/** Reports each task's start and end. */
final class TaskReporter
{
    /** Marks a task's processes. The master has this name too. */
    private const VARIABLE = 'DROVER_TASK';
    private const OUTPUT_LIMIT = 1500;

    /** The task whose turn it is. A task that it runs in turn counts as part of it. */
    private ?Event $task = null;
    private string $name = '';
    private int $number = 0;
    private bool $hasStarted = false;
    private bool $isAboutToExecute = false;
    private bool $isWrapped = false;
    private string $output = '';
    private int $bufferLevel = 0;
    private ?Throwable $taskError = null;
    /** @var array<int, true> by the task object's id */
    private array $hasCallbacks = [];

    /** @param Closure(Event): ?string $nameOf */
    public function __construct(private ReportFile $file, private Closure $nameOf)
    {
    }

    public function listen(Dispatcher $events): void
    {
        $listeners = [
            ScheduledTaskSkipped::class => fn (object $event) => $this->passedOver($event->task),
            ScheduledTaskStarting::class => fn (object $event) => $this->starting($event->task),
            ScheduledTaskFinished::class => fn (object $event) => $this->finished($event->task, null),
            ScheduledTaskFailed::class => fn (object $event) => $this->finished($event->task, $event->exception),
        ];
        foreach ($listeners as $class => $listener) {
            $events->listen($class, ErrorGuard::listener($listener));
        }
    }

    public function reached(Event $task): void
    {
        ErrorGuard::run(fn () => $this->file->add('reached', ['name' => (string) ($this->nameOf)($task)]));
    }

    /** Laravel also builds a task's command line to describe it. Only the one that it is about to run is changed. */
    public function commandLine(string $built, Event $task): string
    {
        if ($task !== $this->task || !$this->isAboutToExecute) {
            return $built;
        }
        $this->isAboutToExecute = false;
        $wrapped = ErrorGuard::run(fn (): ?string => TaskShell::wrap($built, $task, $this->number, $this->file->path));
        $this->isWrapped = $wrapped !== null;

        return $wrapped ?? $built;
    }

    public function isInTask(): bool
    {
        return $this->task !== null;
    }

    /** Whether the app has reported this error in a task, or as a task's failure. */
    public function isAboutTask(Throwable $error): bool
    {
        return $this->isInTask() || $error === $this->taskError;
    }

    /** PHP is ending, perhaps in the middle of a task. */
    public function reportLastOutput(): void
    {
        if ($this->hasStarted && $this->task instanceof CallbackEvent) {
            $this->reportOutput();
        }
    }

    private function passedOver(Event $task): void
    {
        $name = ($this->nameOf)($task);
        $holder = $name !== null && $task->withoutOverlapping ? OverlapMutex::holder($task) : null;
        if ($holder === null) {
            $this->reached($task);
        } else {
            $this->file->add('skipped', ['name' => $name, 'holder' => md5($holder)]);
        }
    }

    private function starting(Event $task): void
    {
        $name = ($this->nameOf)($task);
        if ($name === null || $this->task !== null) {
            return;
        }
        $this->task = $task;
        $this->name = $name;
        if (isset($this->hasCallbacks[spl_object_id($task)])) {
            return;
        }
        $this->hasCallbacks[spl_object_id($task)] = true;
        // Laravel calls these once it has taken the task's mutex.
        $first = fn () => ErrorGuard::run(fn () => $this->started($task));
        $last = function () use ($task): void {
            $this->isAboutToExecute = $task === $this->task;
        };
        $own = ProtectedAccess::get($task, 'beforeCallbacks');
        ProtectedAccess::set($task, 'beforeCallbacks', [$first, ...$own, $last]);
    }

    private function started(Event $task): void
    {
        if ($task !== $this->task || $this->hasStarted) {
            return;
        }
        $this->hasStarted = true;
        $this->isWrapped = false;
        $this->output = '';
        $this->number++;
        $mutex = ErrorGuard::run(static fn (): array => OverlapMutex::claim($task)) ?? [];
        $this->file->add('started', ['number' => $this->number, 'name' => $this->name, 'at' => self::now()] + $mutex);
        self::markProcesses((string) $this->number);
        if ($task instanceof CallbackEvent) {
            $this->keepOutput();
        }
    }

    private function finished(Event $task, ?Throwable $error): void
    {
        $this->taskError = $error;
        if ($task !== $this->task) {
            return;
        }
        // Without a start, Laravel has found the mutex held, or could not ask for it.
        if (!$this->hasStarted && $error === null) {
            $this->task = null;
            $this->passedOver($task);

            return;
        }
        if (!$this->hasStarted) {
            $this->number++;
            $this->file->add('started', ['number' => $this->number, 'name' => $this->name, 'at' => self::now()]);
        }
        $this->task = null;
        $this->hasStarted = false;
        $this->isAboutToExecute = false;
        self::markProcesses('0');
        $this->stopKeepingOutput();
        if ($task->runInBackground && $error === null) {
            $this->file->add('launched', ['number' => $this->number, 'watched' => $this->isWrapped]);

            return;
        }
        $this->reportEnd((int) $task->exitCode, $error);
    }

    private function reportEnd(int $code, ?Throwable $error): void
    {
        if (!$this->isWrapped && ($code !== 0 || $error !== null)) {
            $this->reportOutput();
        }
        $text = $error === null ? '' : $error::class . ': ' . ErrorText::withoutQuery($error);
        $this->file->add('finished', [
            'number' => $this->number,
            'code' => $code,
            'error' => substr($text, 0, 1000),
            'at' => self::now(),
        ]);
    }

    private function reportOutput(): void
    {
        $this->file->add('output', ['number' => $this->number, 'hex' => bin2hex($this->output)]);
        $this->output = '';
    }

    /** What a closure prints still goes to the log at once. */
    private function keepOutput(): void
    {
        ob_start(function (string $printed): string {
            $this->output = substr($this->output . $printed, -self::OUTPUT_LIMIT);

            return $printed;
        }, 1);
        $this->bufferLevel = ob_get_level();
    }

    private function stopKeepingOutput(): void
    {
        if ($this->bufferLevel > 0 && ob_get_level() === $this->bufferLevel) {
            ob_end_flush();
        }
        $this->bufferLevel = 0;
    }

    private static function markProcesses(string $number): void
    {
        $_ENV[self::VARIABLE] = $number;
        $_SERVER[self::VARIABLE] = $number;
        if (function_exists('putenv')) {
            putenv(self::VARIABLE . "=$number");
        }
    }

    private static function now(): float
    {
        return hrtime(true) / 1e9;
    }
}
