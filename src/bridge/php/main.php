<?php

// The script that PHP is started with. It must set no variable: artisan runs in this scope, as it would alone.

declare(strict_types=1);

namespace Drover\Bridge;

require __DIR__ . '/Channel.php';
require __DIR__ . '/Entry.php';
require __DIR__ . '/Guard.php';
require __DIR__ . '/Hook.php';
require __DIR__ . '/Inside.php';
require __DIR__ . '/drivers/Driver.php';
require __DIR__ . '/drivers/RedisClient.php';
require __DIR__ . '/worker/Alarm.php';
require __DIR__ . '/worker/Autoloaders.php';
require __DIR__ . '/worker/BusPipes.php';
require __DIR__ . '/worker/Crashes.php';
require __DIR__ . '/worker/Gate.php';
require __DIR__ . '/worker/JobReporter.php';
require __DIR__ . '/worker/Popper.php';
require __DIR__ . '/worker/Record.php';
require __DIR__ . '/worker/SqliteLocks.php';
require __DIR__ . '/worker/Tags.php';
require __DIR__ . '/worker/Template.php';
require __DIR__ . '/worker/Vitals.php';
require __DIR__ . '/worker/WorkerCrashed.php';
require __DIR__ . '/worker/WorkerEvents.php';
require __DIR__ . '/worker/claims/ClaimHooks.php';
require __DIR__ . '/worker/claims/Claims.php';
require __DIR__ . '/worker/cleanup/Cleanup.php';
require __DIR__ . '/worker/cleanup/StaleConnections.php';
require __DIR__ . '/worker/cleanup/Transactions.php';
require __DIR__ . '/worker/releases/MissingClasses.php';
require __DIR__ . '/worker/releases/SerializedClasses.php';

require Entry::prepare($_SERVER['argv']);
