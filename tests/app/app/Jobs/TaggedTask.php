<?php

namespace App\Jobs;

class TaggedTask extends Task
{
    public function tags()
    {
        return ['billing', "order:$this->id"];
    }
}
