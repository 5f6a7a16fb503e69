<?php

// The script that PHP is started with. It must set no variable: artisan runs in this scope, as it would alone.

declare(strict_types=1);

namespace Drover\Bridge;

require __DIR__ . '/Alarm.php';
require __DIR__ . '/Autoloaders.php';
require __DIR__ . '/BusPipes.php';
require __DIR__ . '/Channel.php';
require __DIR__ . '/ClaimHooks.php';
require __DIR__ . '/Claims.php';
require __DIR__ . '/Cleanup.php';
require __DIR__ . '/Crashes.php';
require __DIR__ . '/Driver.php';
require __DIR__ . '/Entry.php';
require __DIR__ . '/Gate.php';
require __DIR__ . '/Guard.php';
require __DIR__ . '/Hook.php';
require __DIR__ . '/Inside.php';
require __DIR__ . '/JobReporter.php';
require __DIR__ . '/MissingClasses.php';
require __DIR__ . '/Popper.php';
require __DIR__ . '/Record.php';
require __DIR__ . '/RedisClient.php';
require __DIR__ . '/SerializedClasses.php';
require __DIR__ . '/SqliteLocks.php';
require __DIR__ . '/StaleConnections.php';
require __DIR__ . '/Tags.php';
require __DIR__ . '/Template.php';
require __DIR__ . '/Transactions.php';
require __DIR__ . '/Vitals.php';
require __DIR__ . '/WorkerCrashed.php';
require __DIR__ . '/WorkerEvents.php';

require Entry::prepare($_SERVER['argv']);
