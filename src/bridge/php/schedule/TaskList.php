<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Cron\CronExpression;
use DateTime;
use DateTimeZone;
use Illuminate\Console\Application as Artisan;
use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Foundation\Application;
use ReflectionFunction;
use RuntimeException;

/** The app's scheduled tasks for its environment, each under a name that is its own and holds no secret. */
final class TaskList
{
    private const NAME_LIMIT = 200;

    /** @var array<string, Event> */
    public array $byName = [];
    /** @var array<int, string> by the object's id */
    private array $names = [];

    public function __construct(private Application $app, Schedule $schedule)
    {
        $isHere = static fn (Event $task): bool => $task->runsInEnvironment((string) $app->environment());
        $tasks = array_filter($schedule->events(), $isHere);
        $names = array_map(fn (Event $task): string => $this->plainNameOf($task), $tasks);
        $uses = array_count_values($names);
        foreach ($tasks as $index => $task) {
            // A number would pass to another task whenever a release adds one above.
            $command = str_replace($app->basePath(), '', self::withoutPhp((string) $task->command));
            $mark = substr(md5($task->expression . $command), 0, 4);
            $this->add($task, $uses[$names[$index]] > 1 ? "$names[$index] #$mark" : $names[$index]);
        }
    }

    public function nameOf(Event $task): ?string
    {
        return $this->names[spl_object_id($task)] ?? null;
    }

    /** By its name, its command, or the first word of that. */
    public function find(string $wanted): Event
    {
        if (isset($this->byName[$wanted])) {
            return $this->byName[$wanted];
        }
        $isMeant = fn (Event $task): bool => str_starts_with($this->commandOf($task) . ' ', "$wanted ");
        $found = array_filter($this->byName, $isMeant);
        if (count($found) === 1) {
            return reset($found);
        }
        throw new RuntimeException($found === []
            ? "no task is named `$wanted`; `drover schedule` lists them"
            : "`$wanted` fits several tasks, so name one: " . implode(', ', array_keys($found)));
    }

    /**
     * @param int $after The Unix time from which the next run is reckoned.
     * @param iterable<Event> $due
     */
    public function report(ReportFile $file, int $after, iterable $due): void
    {
        $dueIds = [];
        foreach ($due as $task) {
            $dueIds[spl_object_id($task)] = true;
        }
        foreach ($this->byName as $name => $task) {
            $file->add('task', [
                'name' => (string) $name,
                'command' => $this->commandOf($task),
                'expression' => $task->expression,
                'timezone' => self::timezoneOf($task),
                'repeat_seconds' => (int) ($task->repeatSeconds ?? 0),
                'next_run' => ErrorGuard::run(static fn (): int => self::nextRun($task, $after)) ?? 0,
                'due' => isset($dueIds[spl_object_id($task)]),
            ]);
        }
        $file->add('listed', ['maintenance' => $this->app->isDownForMaintenance()]);
    }

    private function plainNameOf(Event $task): string
    {
        $description = is_string($task->description) ? trim($task->description) : '';

        return mb_strcut($description === '' ? $this->commandOf($task) : $description, 0, self::NAME_LIMIT);
    }

    private function add(Event $task, string $wanted): void
    {
        $name = $wanted;
        for ($number = 2; isset($this->byName[$name]); $number++) {
            $name = "$wanted-$number";
        }
        $this->byName[$name] = $task;
        $this->names[spl_object_id($task)] = $name;
    }

    private function commandOf(Event $task): string
    {
        if ($task instanceof CallbackEvent) {
            return $this->describeCallback(ProtectedAccess::get($task, 'callback'));
        }
        $command = (string) $task->command;
        $arguments = self::withoutPhp($command);

        return $arguments === $command ? self::firstWords($command) : self::withoutSecrets($arguments);
    }

    /** Takes `php artisan` off the front. */
    private static function withoutPhp(string $command): string
    {
        $artisan = Artisan::formatCommandString('');

        return str_starts_with($command, $artisan) ? substr($command, strlen($artisan)) : $command;
    }

    private function describeCallback(mixed $callback): string
    {
        if (!$callback instanceof Closure) {
            $name = static fn (mixed $part): string => is_object($part) ? get_debug_type($part) : (string) $part;

            return implode('::', array_map($name, is_array($callback) ? $callback : [$callback]));
        }
        $function = new ReflectionFunction($callback);
        // That is how Laravel wraps a scheduled job, which it names after the job.
        if ($function->getClosureThis() instanceof Schedule) {
            return '';
        }
        $file = str_replace($this->app->basePath() . '/', '', (string) $function->getFileName());

        return "$file:{$function->getStartLine()}";
    }

    private static function withoutSecrets(string $arguments): string
    {
        $secretOption = '[\w-]*(?:pass|pwd|secret|token|key|auth|credential)[\w-]*';
        $value = '(?:\'[^\']*\'|"[^"]*"|\\\\.|[^\s\'"\\\\])+';
        $patterns = ["~(\s$secretOption=|\s-$secretOption\s+(?!-))$value~i", '~(://)[^\s\'"]+~'];

        $masked = (string) preg_replace($patterns, '$1*', trim($arguments));

        // Laravel puts every argument in quotes, and nobody types them for a plain word.
        return (string) preg_replace('~(?<=[\s=])\'([\w.:/@,+*-]+)\'(?=\s|$)~', '$1', $masked);
    }

    /** Nothing tells which options of another program are secret, so its name ends before the first. */
    private static function firstWords(string $command): string
    {
        $withoutCd = (string) preg_replace('~^\s*cd\s+[^;&]+(?:&&|;)~', '', $command);
        $withoutVariables = (string) preg_replace('~^\s*(?:\w+=(?:\'[^\']*\'|"[^"]*"|\S*)\s+)*~', '', $withoutCd);
        preg_match('~^(?:[\w./][\w./-]*(?:\s+|$)){1,3}~', $withoutVariables, $words);

        return trim($words[0] ?? '') ?: 'shell command';
    }

    private static function timezoneOf(Event $task): string
    {
        $timezone = $task->timezone ?: date_default_timezone_get();

        return $timezone instanceof DateTimeZone ? $timezone->getName() : (string) $timezone;
    }

    private static function nextRun(Event $task, int $after): int
    {
        $expression = new CronExpression($task->expression);

        return $expression->getNextRunDate(new DateTime("@$after"), 0, false, self::timezoneOf($task))->getTimestamp();
    }
}
