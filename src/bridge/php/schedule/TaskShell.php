<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Console\Scheduling\Event;
use Illuminate\Support\ProcessUtils;

/** Puts task.sh around a command, since Laravel discards its output and learns its status only in the foreground. */
final class TaskShell
{
    /** Takes the command line that Laravel has built. Null if that is not as expected, as behind sudo. */
    public static function wrap(string $built, Event $task, int $number, string $reportFile): ?string
    {
        $redirection = $task->shouldAppendOutput ? ' >> ' : ' > ';
        $command = $task->command . $redirection . ProcessUtils::escapeArgument($task->output) . ' 2>&1';
        $isDiscarded = $task->output === $task->getDefaultOutput();
        $arguments = $isDiscarded ? [(string) $task->command] : [$command, $task->output];
        $words = ['/bin/sh', __DIR__ . '/task.sh', $reportFile, (string) $number, ...$arguments];
        $wrapped = implode(' ', array_map([self::class, 'quote'], $words));
        if ($built === $command) {
            return $wrapped;
        }
        if (!str_starts_with($built, "($command ; ") || !str_ends_with($built, ' &')) {
            return null;
        }
        $finish = substr($built, strlen("($command"), -strlen(' &'));
        $line = self::quote('{"type":"background_finished","number":%d,"code":%d}\n');

        return "( ($wrapped$finish; printf $line $number $? >> " . self::quote($reportFile) . ') > /dev/null 2>&1 &';
    }

    /** escapeshellarg() would drop bytes that are not of the locale. */
    private static function quote(string $word): string
    {
        return "'" . str_replace("'", "'\\''", $word) . "'";
    }
}
