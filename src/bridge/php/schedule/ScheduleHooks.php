<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Console\Scheduling\CommandBuilder;
use Illuminate\Console\Scheduling\ScheduleRunCommand;

/** The places at which Laravel's scheduler calls ScheduleRun. */
final class ScheduleHooks
{
    public static ScheduleRun $run;
    private static bool $isCommandHooked = false;

    /** This is an autoloader. */
    public static function load(string $class): void
    {
        $run = '\\' . self::class . '::$run';
        if ($class === ScheduleRunCommand::class) {
            self::$isCommandHooked = SourceHooks::load($class, [
                '->dueEvents\(\$this->laravel\)' => "->pipe(fn (\$due) => {$run}->chooseTasks(\$this, \$due))",
            ], [
                'function runSingleServerEvent\([^{;]*\{' => "{$run}->reporter->reached(\\func_get_arg(0));",
                'function shouldInterrupt\([^{;]*\{' => "if ({$run}->isInterrupted(\$this)) { return true; }",
            ]);
        }
        if ($class === CommandBuilder::class) {
            $built = '($event->runInBackground ? $this->buildBackgroundCommand($event) '
                . ': $this->buildForegroundCommand($event))';
            $usualBody = '\s*if \(\$event->runInBackground\) \{\s*return \$this->buildBackgroundCommand\(\$event\);'
                . '\s*\}\s*return \$this->buildForegroundCommand\(\$event\);';
            $statement = "return {$run}->reporter->commandLine($built, \$event);";
            SourceHooks::load($class, ["function buildCommand\([^{;]*\{(?=$usualBody)" => $statement]);
        }
    }

    public static function isHooked(mixed $command): bool
    {
        return $command instanceof ScheduleRunCommand && self::$isCommandHooked;
    }
}
