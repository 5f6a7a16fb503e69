<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Console\Command;
use Illuminate\Console\Events\CommandStarting;
use Illuminate\Console\OutputStyle;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Container\Container;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Bootstrap\BootProviders;
use Illuminate\Support\Collection;
use Illuminate\Support\Facades\Date;
use ReflectionMethod;
use RuntimeException;
use Symfony\Component\Console\Input\ArrayInput;
use Symfony\Component\Console\Output\NullOutput;
use Throwable;

/**
 * One run of the scheduler. The order's type says what it does: `minute` is Laravel's own `schedule:run`, `rest` goes
 * on with the sub-minute tasks of an interrupted run, `task` runs one task now, and `list` only reports the tasks.
 */
final class ScheduleRun
{
    public TaskReporter $reporter;
    private ReportFile $file;
    private Application $app;
    private ?TaskList $tasks = null;
    private ?Command $command = null;
    private bool $hasBegun = false;
    private ?Throwable $lastException = null;

    /** @param array<string, mixed> $order */
    public function __construct(private array $order)
    {
        $this->file = new ReportFile();
        $this->reporter = new TaskReporter($this->file, fn (Event $task): ?string => $this->tasks()->nameOf($task));
        register_shutdown_function(fn () => $this->reportAbruptEnd());
    }

    public function artisanCommand(): string
    {
        return $this->order['type'] === 'list' ? 'schedule:list' : 'schedule:run';
    }

    public function listen(Container $app): void
    {
        assert($app instanceof Application);
        $this->app = $app;
        $this->reporter->listen($app['events']);
        $app['events']->listen(CommandStarting::class, fn () => $this->begin());
        $app->afterResolving(ExceptionHandler::class, fn (object $handler) => $this->watchExceptions($handler));
        if ($this->order['type'] !== 'minute') {
            $app->afterBootstrapping(BootProviders::class, fn () => $this->prepare());
        }
    }

    /**
     * Laravel has found these tasks due. It runs those that are returned.
     *
     * @param Collection<int, Event> $due
     * @return Collection<int, Event>
     */
    public function chooseTasks(Command $command, Collection $due): Collection
    {
        // A task may call `schedule:run` in turn, as for each tenant.
        if ($this->command !== null) {
            return $due;
        }
        $this->command = $command;
        $this->begin();
        self::silence($command);
        if ($this->order['type'] === 'minute') {
            $due = $this->tasksOfMinute($command, $due);
            ErrorGuard::run(fn () => $this->tasks()->report($this->file, (int) $this->order['last'], $due));

            return $due;
        }
        if ($this->order['type'] === 'task') {
            $this->runOneTask($command);
        } elseif ($this->isInItsMinute()) {
            $repeating = Cadence::restore($this->schedule(), $this->tasks(), $due, $this->order['cadence']);
            $this->repeat($command, $repeating);
        }

        return new Collection();
    }

    /** The master creates that file, since a signal would cut a task's sleep() short. */
    public function isInterrupted(Command $command): bool
    {
        if (!file_exists(Channel::runtimeFile('interrupt'))) {
            return false;
        }
        // One that a task has called in turn would otherwise be taken for this run's own.
        if ($command === $this->command && !$this->reporter->isInTask()) {
            $cadence = ErrorGuard::run(fn (): string => Cadence::save($this->schedule(), $this->tasks()));
            $this->file->add('interrupted', ['cadence' => $cadence ?? '{}']);
        }

        return true;
    }

    /** The master runs the minute again unless it finds this report, so no task may start without it. */
    private function begin(): void
    {
        if (!$this->hasBegun && !$this->file->add('begun')) {
            fwrite(STDERR, "cannot write to {$this->file->path}\n");
            exit(1);
        }
        $this->hasBegun = true;
    }

    /** Without the hooks, `schedule:run` would run all tasks that are due. */
    private function prepare(): void
    {
        $kernel = $this->app->make(Kernel::class);
        $kernel->bootstrap();
        // This starts artisan, which is when newer apps define their schedule.
        $command = $kernel->all()['schedule:run'] ?? null;
        if ($this->order['type'] === 'list') {
            $this->tasks()->report($this->file, time(), []);
            exit(0);
        }
        $isLaravels = ScheduleHooks::isHooked($command)
            && (new ReflectionMethod($command, 'handle'))->class === 'Illuminate\Console\Scheduling\ScheduleRunCommand';
        if (!$isLaravels) {
            $this->giveUp("this app's `schedule:run` is not Laravel's own; use `artisan schedule:test`");
        }
    }

    /**
     * @param Collection<int, Event> $due
     * @return Collection<int, Event>
     */
    private function tasksOfMinute(Command $command, Collection $due): Collection
    {
        $first = (int) $this->order['first'];
        $last = (int) $this->order['last'];
        $isLate = !$this->isInItsMinute();
        if ($isLate) {
            // By this, Laravel names the minute for onOneServer(), and ends the sub-minute tasks.
            ProtectedAccess::set($command, 'startedAt', Date::now()->setTimestamp($last));
        }
        if ($isLate || $first < $last) {
            $due = DueTasks::between($this->app, $this->schedule(), $first, $last);
        }

        return $due->reject(fn (Event $task): bool => $this->order['is_repeat'] && DueTasks::hasFixedTime($task));
    }

    private function runOneTask(Command $command): void
    {
        try {
            $task = $this->tasks()->find($this->order['task']);
        } catch (RuntimeException $error) {
            $this->giveUp($error->getMessage());

            return;
        }
        $this->tasks()->report($this->file, time(), []);
        ProtectedAccess::method($command, 'runEvent')?->__invoke($task);
    }

    /** @param Collection<int, Event> $tasks */
    private function repeat(Command $command, Collection $tasks): void
    {
        if ($tasks->isNotEmpty()) {
            ProtectedAccess::method($command, 'repeatEvents')?->__invoke($tasks);
        }
    }

    private function isInItsMinute(): bool
    {
        return intdiv(time(), 60) * 60 === (int) $this->order['last'];
    }

    private function schedule(): Schedule
    {
        return $this->app->make(Schedule::class);
    }

    private function tasks(): TaskList
    {
        return $this->tasks ??= new TaskList($this->app, $this->schedule());
    }

    /** Laravel's lines hold each whole command, with any password in it. The master logs the tasks instead. */
    private static function silence(Command $command): void
    {
        $output = new OutputStyle(new ArrayInput([]), new NullOutput());
        $command->setOutput($output);
        $components = ProtectedAccess::get($command, 'components');
        if ($components !== null) {
            ProtectedAccess::set($components, 'output', $output);
        }
    }

    private function watchExceptions(object $handler): void
    {
        if (method_exists($handler, 'reportable')) {
            $handler->reportable(function (Throwable $error): void {
                $this->lastException = $this->reporter->isAboutTask($error) ? null : $error;
            });
        }
    }

    private function giveUp(string $why): void
    {
        $this->file->add('error', ['text' => $why]);
        exit(1);
    }

    private function reportAbruptEnd(): void
    {
        $text = ErrorText::ofFatalError();
        if ($text === null && $this->lastException !== null) {
            $text = $this->lastException::class . ': ' . ErrorText::withoutQuery($this->lastException);
        }
        if ($text !== null) {
            $this->file->add('error', ['text' => substr($text, 0, 1000)]);
        }
        $this->reporter->reportLastOutput();
    }
}
