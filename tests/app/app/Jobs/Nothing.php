<?php

namespace App\Jobs;

use Illuminate\Contracts\Queue\ShouldQueue;

/** Leaves only the worker's own cost to be measured. */
class Nothing implements ShouldQueue
{
    public function handle()
    {
    }
}
