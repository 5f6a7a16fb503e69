<?php

// PHP is started with this script, and without php.ini, for a probe that boots no app. Its argument is the title.

declare(strict_types=1);

namespace Drover\Bridge;

require __DIR__ . '/Channel.php';
require __DIR__ . '/ErrorGuard.php';
require __DIR__ . '/ErrorText.php';
require __DIR__ . '/drivers/Probe.php';
require __DIR__ . '/drivers/database/LightConnection.php';
require __DIR__ . '/drivers/database/LightDriver.php';
require __DIR__ . '/drivers/database/QueueTable.php';
require __DIR__ . '/drivers/database/ReservedRows.php';
require __DIR__ . '/drivers/database/StartupPages.php';
require __DIR__ . '/holds/QueueRows.php';

// A stack trace would otherwise show the database's password.
ini_set('zend.exception_ignore_args', '1');
@cli_set_process_title($_SERVER['argv'][1]);
(new Probe(Channel::attach(false)))->serve();
