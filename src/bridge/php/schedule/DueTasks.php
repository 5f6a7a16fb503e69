<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Foundation\Application;
use Illuminate\Support\Carbon;
use Illuminate\Support\Collection;
use Illuminate\Support\Facades\Date;

/** Asks Laravel which tasks are due in minutes that have passed. */
final class DueTasks
{
    /**
     * @param int $first The start of a minute in Unix time, as is `$last`.
     * @return Collection<int, Event> in the app's order, each once
     */
    public static function between(Application $app, Schedule $schedule, int $first, int $last): Collection
    {
        $dueAt = [];
        for ($minute = $first; $minute <= $last; $minute += 60) {
            foreach (self::at($app, $schedule, $minute) as $task) {
                $dueAt[spl_object_id($task)] = $minute;
            }
        }
        $due = new Collection();
        foreach ($schedule->events() as $task) {
            $minute = $dueAt[spl_object_id($task)] ?? null;
            if ($minute === $last || ($minute !== null && self::prepareLateTask($schedule, $task, $minute))) {
                $due->push($task);
            }
        }

        return $due;
    }

    /** Whether it is due at certain times of the day, as opposed to every so often. Cron tells them apart alike. */
    public static function hasFixedTime(Event $task): bool
    {
        [$minutes, $hours] = explode(' ', trim($task->expression)) + ['', ''];

        return !str_starts_with($minutes, '*') && !str_starts_with($hours, '*') && $minutes !== '@hourly';
    }

    /** @return iterable<Event> */
    private static function at(Application $app, Schedule $schedule, int $minute): iterable
    {
        $ownTestTime = Carbon::getTestNow();
        Carbon::setTestNow(Carbon::now()->setTimestamp($minute));
        try {
            return $schedule->dueEvents($app);
        } finally {
            Carbon::setTestNow($ownTestTime);
        }
    }

    /** Returns false if another server has run it in its own minute. */
    private static function prepareLateTask(Schedule $schedule, Event $task, int $minute): bool
    {
        // Its minute is over, and so are its repeats.
        if (isset($task->repeatSeconds)) {
            $task->repeatSeconds = null;
        }

        return !$task->onOneServer || $schedule->serverShouldRun($task, Date::now()->setTimestamp($minute));
    }
}
