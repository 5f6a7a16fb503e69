<?php

namespace App\Jobs;

use App\Journal;

/** Holds until it is interrupted. */
class InterruptibleTask extends Task implements \Illuminate\Contracts\Queue\Interruptible
{
    public function interrupted(int $signal): void
    {
        Journal::write('interrupted', $this->id, ['result' => $signal]);
        touch(Journal::path($this->with));
    }
}
