<?php

declare(strict_types=1);

namespace App\Jobs;

use Illuminate\Contracts\Queue\ShouldBeUnique;

/** All of these share one lock, so one that is left behind drops the job of a later round. */
final class UniqueJob extends Job implements ShouldBeUnique
{
}
