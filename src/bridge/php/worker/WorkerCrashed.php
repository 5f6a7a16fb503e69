<?php

declare(strict_types=1);

namespace Drover\Bridge;

use RuntimeException;

/**
 * A job is failed with this once it has taken down `max_crashes` workers in a row. Apps' failed-jobs tables hold the
 * full name of this class, so neither it nor its namespace may change.
 */
final class WorkerCrashed extends RuntimeException
{
}
