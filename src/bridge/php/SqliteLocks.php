<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Database\Events\TransactionBeginning;
use PDOException;

/**
 * Laravel's queue, batches and cache read a row and then write it. SQLite has no row locks, and fails the second of two
 * such transactions at once, so that a job fails or runs again. One that begins with the write lock waits its turn.
 */
final class SqliteLocks
{
    private const CALLERS = '/Illuminate.(Queue.DatabaseQueue|Bus.DatabaseBatchRepository|Cache.DatabaseStore)/';

    public static function take(TransactionBeginning $event): void
    {
        $database = $event->connection;
        if ($database->getDriverName() !== 'sqlite' || $database->transactionLevel() !== 1) {
            return;
        }
        // The app's own transactions are left as they are.
        $callers = array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 12), 'class');
        if (preg_match(self::CALLERS, implode(' ', $callers))) {
            try {
                $database->getPdo()->exec('commit; begin immediate');
            } catch (PDOException) {
                $database->getPdo()->exec('begin');
            }
        }
    }
}
