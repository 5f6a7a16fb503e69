<?php

namespace App\Jobs;

class UniqueUntilProcessingTask extends Task implements \Illuminate\Contracts\Queue\ShouldBeUniqueUntilProcessing
{
}
