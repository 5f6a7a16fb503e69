<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Database\Connection;
use PDO;

/** Remembers each database connection's transaction level, so that transactions begun later can be found. */
final class TransactionSnapshot
{
    /** @var array<string, int> */
    private array $levels = [];

    public function __construct(private Container $app)
    {
        foreach ($this->connections() as $name => $connection) {
            $this->levels[$name] = self::levelOf($connection);
        }
    }

    public function hasNewTransactions(): bool
    {
        return $this->withNewTransactions() !== [];
    }

    public function hasNewTransactionOn(object $connection): bool
    {
        return in_array($connection, $this->withNewTransactions(), true);
    }

    /** Rolls back what has begun since, as the end of a web request would. False if nothing had. */
    public function rollBack(): bool
    {
        $deeper = $this->withNewTransactions();
        foreach ($deeper as $name => $connection) {
            ErrorGuard::run(function () use ($name, $connection): void {
                if ($connection->transactionLevel() > 0) {
                    $connection->rollBack($this->levels[$name] ?? 0);
                } else {
                    $connection->getPdo()->rollBack();
                }
            });
        }

        return $deeper !== [];
    }

    /** @return array<string, Connection> */
    private function withNewTransactions(): array
    {
        $deeper = [];
        foreach ($this->connections() as $name => $connection) {
            if (self::levelOf($connection) > ($this->levels[$name] ?? 0)) {
                $deeper[$name] = $connection;
            }
        }

        return $deeper;
    }

    /** A transaction that was begun directly on the PDO, which Laravel does not know of, counts as one level. */
    private static function levelOf(Connection $connection): int
    {
        $pdo = $connection->getRawPdo();

        return $connection->transactionLevel() ?: (int) ($pdo instanceof PDO && $pdo->inTransaction());
    }

    /** @return array<string, Connection> */
    private function connections(): array
    {
        // This runs several times for each job, and the container's own way to an instance is slow.
        $manager = ProtectedAccess::get($this->app, 'instances')['db'] ?? null;
        $all = $manager === null ? [] : ErrorGuard::run(static fn (): array => $manager->getConnections()) ?? [];

        return $all === [] ? [] : array_filter($all, static fn (mixed $each): bool => $each instanceof Connection);
    }
}
