<?php

namespace App;

class Kernel extends \Illuminate\Foundation\Console\Kernel
{
    protected $commands = [Commands\Remote::class];
}
