<?php

namespace App\Jobs;

class UniqueTask extends Task implements \Illuminate\Contracts\Queue\ShouldBeUnique
{
}
