<?php

declare(strict_types=1);

namespace App\Jobs;

/** The web tier always has this class. Workers get it only from a deploy. */
final class NewJob extends Job
{
}
