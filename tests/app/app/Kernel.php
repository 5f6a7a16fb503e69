<?php

namespace App;

class Kernel extends \Illuminate\Foundation\Console\Kernel
{
    protected $commands = [Commands\Chore::class, Commands\Remote::class];
}
