<?php

namespace App\Commands;

use App\Journal;
use App\Provider;
use Illuminate\Console\Command;

/** A scheduled task. It waits while the shared file ID.hold is there, and fails if ID.fail is. */
class Chore extends Command
{
    protected $signature = 'chore {id} {--password=}';

    public static function perform(string $id): int
    {
        $facts = ['time' => time(), 'release' => Provider::$release, 'parent' => posix_getppid()];
        Journal::write('start', $id, $facts + ['forked' => (bool) ini_get('opcache.enable_cli')]);
        $interrupted = false;
        while (file_exists(Journal::path("$id.hold"))) {
            $interrupted = time_nanosleep(0, 20_000_000) !== true || $interrupted;
        }
        $fails = file_exists(Journal::path("$id.fail"));
        echo $fails ? str_repeat("filler\n", 20_000) . "<b>no \e[31mluck</b> for $id\n" : "$id says goodbye\n";
        Journal::write('end', $id, $facts + ['interrupted' => $interrupted]);

        return $fails ? 3 : 0;
    }

    public function handle(): int
    {
        return self::perform($this->argument('id'));
    }
}
