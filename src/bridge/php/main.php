<?php

// PHP is started with this script. It must set no variable, because artisan runs in this scope and must find it as it
// would alone. The classes below are loaded at once, so a template compiles them for all of its workers. The others are
// required where they are first needed.

declare(strict_types=1);

namespace Drover\Bridge;

require __DIR__ . '/BootHook.php';
require __DIR__ . '/Channel.php';
require __DIR__ . '/Entry.php';
require __DIR__ . '/ErrorGuard.php';
require __DIR__ . '/ErrorText.php';
require __DIR__ . '/ProtectedAccess.php';
require __DIR__ . '/SourceHooks.php';
require __DIR__ . '/drivers/Driver.php';
require __DIR__ . '/drivers/RedisClient.php';
require __DIR__ . '/drivers/RedisPop.php';
require __DIR__ . '/drivers/database/QueueTable.php';
require __DIR__ . '/drivers/database/ReservedRows.php';
require __DIR__ . '/holds/DatabaseHolds.php';
require __DIR__ . '/holds/HeldPop.php';
require __DIR__ . '/holds/Permits.php';
require __DIR__ . '/holds/QueueRows.php';
require __DIR__ . '/holds/RedisHolds.php';
require __DIR__ . '/worker/ActivityTracker.php';
require __DIR__ . '/worker/Autoloaders.php';
require __DIR__ . '/worker/BusPipes.php';
require __DIR__ . '/worker/Crashes.php';
require __DIR__ . '/worker/Details.php';
require __DIR__ . '/worker/Gate.php';
require __DIR__ . '/worker/JobReporter.php';
require __DIR__ . '/worker/JobTags.php';
require __DIR__ . '/worker/QueuePopper.php';
require __DIR__ . '/worker/Record.php';
require __DIR__ . '/worker/SqliteLocks.php';
require __DIR__ . '/worker/Template.php';
require __DIR__ . '/worker/Throttle.php';
require __DIR__ . '/worker/TimeoutAlarm.php';
require __DIR__ . '/worker/WorkerCrashed.php';
require __DIR__ . '/worker/WorkerEvents.php';
require __DIR__ . '/worker/WorkerMonitor.php';
require __DIR__ . '/worker/cleanup/IdleMemory.php';
require __DIR__ . '/worker/cleanup/JobCleanup.php';
require __DIR__ . '/worker/cleanup/StaleConnections.php';
require __DIR__ . '/worker/cleanup/TransactionSnapshot.php';
require __DIR__ . '/worker/locks/LockHooks.php';
require __DIR__ . '/worker/locks/LockTracker.php';
require __DIR__ . '/worker/releases/MissingClasses.php';
require __DIR__ . '/worker/releases/SerializedClasses.php';
require __DIR__ . '/worker/shortcuts/JobLines.php';
require __DIR__ . '/worker/shortcuts/QuickDelete.php';
require __DIR__ . '/worker/shortcuts/Switches.php';
require __DIR__ . '/worker/shortcuts/Warmup.php';

require Entry::prepare($_SERVER['argv']);
