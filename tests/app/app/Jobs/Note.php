<?php

namespace App\Jobs;

use App\Journal;

/** A batch's or a chain's callback. Unlike a closure, it can be serialized from a test's own code. */
class Note
{
    public function __construct(public string $event, public string $id)
    {
    }

    public function __invoke()
    {
        Journal::write($this->event, $this->id);
    }
}
