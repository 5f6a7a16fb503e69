<?php

namespace App;

/** What became of the jobs. It is a file, so that it stays true while Redis is down. */
class Journal
{
    public static function write(string $event, string $id, array $facts = [])
    {
        $entry = ['event' => $event, 'id' => $id, 'pid' => getmypid(), 'at' => hrtime(true) / 1e9] + $facts;
        file_put_contents(self::path('journal'), json_encode($entry) . "\n", FILE_APPEND);
    }

    /** A file in the directory that all releases share. */
    public static function path(string $name): string
    {
        return config('app.shared') . '/' . $name;
    }
}
