<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Support\Collection;
use Illuminate\Support\Facades\Date;

/** Carries sub-minute tasks from an interrupted run to the next release's, so that each keeps its rhythm. */
final class Cadence
{
    /** Says when each was last due, and whether this server has it for the minute. */
    public static function save(Schedule $schedule, TaskList $tasks): string
    {
        $servers = ProtectedAccess::get($schedule, 'mutexCache') ?? [];
        $saved = [];
        foreach ($tasks->byName as $name => $task) {
            $checked = $task->isRepeatable() ? ProtectedAccess::get($task, 'lastChecked') : null;
            if ($checked !== null) {
                $saved[$name] = [(int) $checked->format('Uv'), $servers[$task->mutexName()] ?? null];
            }
        }

        return Channel::encode($saved);
    }

    /**
     * @param Collection<int, Event> $due
     * @return Collection<int, Event> those that repeat
     */
    public static function restore(Schedule $schedule, TaskList $tasks, Collection $due, string $cadence): Collection
    {
        $saved = json_decode($cadence, true);
        $repeating = $due->filter(static fn (Event $task): bool => isset($task->repeatSeconds));
        $servers = [];
        foreach ($repeating as $task) {
            // One that is new in this release is due at once.
            [$milliseconds, $isThisServer] = $saved[(string) $tasks->nameOf($task)] ?? [0, null];
            ProtectedAccess::set($task, 'lastChecked', Date::createFromTimestampMs($milliseconds));
            $servers[$task->mutexName()] = $isThisServer;
        }
        if ($servers !== []) {
            ProtectedAccess::set($schedule, 'mutexCache', $servers);
        }

        return $repeating;
    }
}
