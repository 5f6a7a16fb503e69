<?php

declare(strict_types=1);

namespace Drover\Bridge;

use RuntimeException;

/** What a job is failed with once it has taken down `max_crashes` workers in a row. */
final class WorkerCrashed extends RuntimeException
{
}
