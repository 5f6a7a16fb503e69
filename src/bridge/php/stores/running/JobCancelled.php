<?php

declare(strict_types=1);

namespace Drover\Bridge;

use RuntimeException;

/** What the failed-jobs store and a job's failed() are given for `drover jobs cancel`. */
final class JobCancelled extends RuntimeException
{
}
