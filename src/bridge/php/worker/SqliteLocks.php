<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Database\Events\TransactionBeginning;
use PDOException;

/**
 * Laravel's queue, batches and cache read a row and then write it. SQLite has no row locks, and fails the second of two
 * such transactions at once, so that a job fails or runs again. A transaction that begins by taking the write lock
 * waits for its turn instead, so Laravel's are restarted that way.
 */
final class SqliteLocks
{
    private const CALLERS = '/Illuminate.(Queue.DatabaseQueue|Bus.DatabaseBatchRepository|Cache.DatabaseStore)'
        . '|Drover.Bridge.DatabaseHolds/';

    public static function take(TransactionBeginning $event): void
    {
        $database = $event->connection;
        if ($database->getDriverName() !== 'sqlite' || $database->transactionLevel() !== 1) {
            return;
        }
        // The app's own transactions are left as they are.
        $callers = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 12);
        if (!preg_match(self::CALLERS, implode(' ', array_column($callers, 'class')))) {
            return;
        }
        try {
            $database->getPdo()->exec('commit; begin immediate');
        } catch (PDOException $error) {
            $database->getPdo()->exec('begin');
            // Laravel fails a job that it has read and then cannot reserve, so a pop must not get that far.
            if (in_array('pop', array_column($callers, 'function'), true)) {
                $database->rollBack();
                throw $error;
            }
        }
    }
}
