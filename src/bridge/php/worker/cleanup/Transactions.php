<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Database\Connection;
use PDO;

/** How deep the app's database connections were in transactions at one moment. */
final class Transactions
{
    /** @var array<string, int> */
    private array $levels = [];

    public function __construct(private Container $app)
    {
        foreach ($this->connections() as $name => $connection) {
            $this->levels[$name] = self::levelOf($connection);
        }
    }

    public function haveBegun(): bool
    {
        return $this->deeper() !== [];
    }

    public function haveBegunOn(object $connection): bool
    {
        return in_array($connection, $this->deeper(), true);
    }

    /** Rolls back what has begun since, as the end of a web request would. False if nothing had. */
    public function rollBack(): bool
    {
        $deeper = $this->deeper();
        foreach ($deeper as $name => $connection) {
            Guard::run(fn () => $connection->transactionLevel() > 0
                ? $connection->rollBack($this->levels[$name] ?? 0)
                : $connection->getPdo()->rollBack());
        }

        return $deeper !== [];
    }

    /** @return array<string, Connection> */
    private function deeper(): array
    {
        $isDeeper = fn (Connection $each, mixed $name): bool => self::levelOf($each) > ($this->levels[$name] ?? 0);

        return array_filter($this->connections(), $isDeeper, ARRAY_FILTER_USE_BOTH);
    }

    /** One that was begun on the PDO itself counts too. */
    private static function levelOf(Connection $connection): int
    {
        $pdo = $connection->getRawPdo();

        return $connection->transactionLevel() ?: (int) ($pdo instanceof PDO && $pdo->inTransaction());
    }

    /** @return array<string, Connection> */
    private function connections(): array
    {
        $all = $this->app->resolved('db') ? Guard::run(fn (): array => $this->app['db']->getConnections()) : [];

        return array_filter($all ?? [], static fn (mixed $each): bool => $each instanceof Connection);
    }
}
