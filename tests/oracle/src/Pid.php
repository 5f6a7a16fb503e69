<?php

declare(strict_types=1);

namespace Drover\Oracle;

final class Pid
{
    /** When the process began, which tells it from a later one with its id. Empty if it has ended. */
    public static function birth(int $pid): string
    {
        $fields = explode(' ', (string) strrchr((string) @file_get_contents("/proc/$pid/stat"), ')'));

        return ($fields[1] ?? 'Z') === 'Z' ? '' : $fields[20];
    }
}
