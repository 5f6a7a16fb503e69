<?php

namespace App\Jobs;

class TaggedTask extends Task
{
    public function tags()
    {
        if ($this->with === 'exit in tags') {
            exit(1);
        }

        return ['billing', "order:$this->id"];
    }
}
