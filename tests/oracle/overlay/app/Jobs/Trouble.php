<?php

declare(strict_types=1);

namespace App\Jobs;

use Illuminate\Support\Facades\DB;
use RuntimeException;

/** The ways in which a run ends badly by itself. */
final class Trouble
{
    public static function cause(Job $job): void
    {
        match ($job->plan['trouble']) {
            'throw' => throw new RuntimeException('the job throws'),
            'throw-in-transaction' => self::throwInTransaction(),
            'lost-connection' => throw new RuntimeException('Connection reset by peer'),
            'release' => $job->release(1),
            'fail' => $job->fail(new RuntimeException('the job gives up')),
            'overrun' => Work::pause(($job->timeout ?? 0) + 5),
            // Laravel's alarm is handled only once this call has returned.
            'block' => shell_exec('sleep ' . (($job->timeout ?? 0) + 3)),
            'exit' => exit(0),
            'out-of-memory' => self::exhaustMemory(),
            'killed' => posix_kill(getmypid(), SIGKILL),
        };
    }

    private static function throwInTransaction(): void
    {
        DB::beginTransaction();

        throw new RuntimeException('the job throws in a transaction');
    }

    private static function exhaustMemory(): string
    {
        ini_set('memory_limit', '256M');

        return str_repeat('x', 512 << 20);
    }
}
