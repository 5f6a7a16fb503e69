<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use PDO;
use PDOException;
use PDOStatement;
use RuntimeException;

/**
 * The few methods of Laravel's database connection that a light probe needs, over PDO alone.
 *
 * @phpstan-import-type Settings from ConnectionSettings
 */
final class LightConnection
{
    private ?PDO $pdo = null;
    private bool $isInTransaction = false;

    /**
     * Throws unless it reaches the same table as the app.
     *
     * @param Settings $settings
     */
    public function __construct(private array $settings)
    {
        foreach ($settings['extensions'] as $extension) {
            if (!extension_loaded($extension) && !@dl($extension)) {
                throw new RuntimeException("PHP cannot load the extension $extension");
            }
        }
        foreach ($settings['variables'] as $name => $value) {
            putenv("$name=$value");
        }
        $identity = implode("\n", (array) $this->select($settings['identity_sql'], [])[0]);
        if ($identity !== $settings['identity']) {
            throw new RuntimeException('the settings alone lead to another server, database or user');
        }
    }

    public function getDriverName(): string
    {
        return $this->settings['driver'];
    }

    public function getPdo(): PDO
    {
        return $this->pdo ??= $this->connect($this->settings['dsns']);
    }

    public function disconnect(): void
    {
        $this->pdo = null;
    }

    /**
     * @param list<mixed> $values
     * @param bool $useReadPdo Only so that the call is the same as Laravel's.
     * @return list<object>
     */
    public function select(string $sql, array $values, bool $useReadPdo = false): array
    {
        return $this->withRetry(fn (): array => $this->execute($sql, $values)->fetchAll(PDO::FETCH_OBJ));
    }

    /** @param list<mixed> $values */
    public function affectingStatement(string $sql, array $values): int
    {
        return $this->execute($sql, $values)->rowCount();
    }

    public function unprepared(string $sql): void
    {
        $this->getPdo()->exec($sql);
    }

    /** After an error the probe disconnects, which rolls the transaction back. */
    public function transaction(Closure $action): mixed
    {
        $this->withRetry(fn (): bool => $this->getPdo()->beginTransaction());
        $this->isInTransaction = true;
        try {
            $result = $action();
            $this->getPdo()->commit();

            return $result;
        } finally {
            $this->isInTransaction = false;
        }
    }

    /** A server or a proxy may have closed the connection, which is no outage if a new one works. */
    private function withRetry(Closure $action): mixed
    {
        $mayRetry = $this->pdo !== null && !$this->isInTransaction && $this->getDriverName() !== 'sqlite';
        try {
            return $action();
        } catch (PDOException $error) {
            if (!$mayRetry) {
                throw $error;
            }
            $this->disconnect();

            return $action();
        }
    }

    /** @param list<mixed> $values */
    private function execute(string $sql, array $values): PDOStatement
    {
        $statement = $this->getPdo()->prepare($sql);
        foreach ($values as $index => $value) {
            $statement->bindValue($index + 1, $value, is_int($value) ? PDO::PARAM_INT : PDO::PARAM_STR);
        }
        $statement->execute();

        return $statement;
    }

    /** @param list<string> $dsns Each is tried in turn. */
    private function connect(array $dsns): PDO
    {
        $dsn = (string) array_shift($dsns);
        // PDO would create an empty file in its place.
        clearstatcache();
        if ($this->getDriverName() === 'sqlite' && !is_file(substr($dsn, strlen('sqlite:')))) {
            throw new RuntimeException("the database's file is gone");
        }
        ['username' => $username, 'password' => $password, 'options' => $options] = $this->settings;
        $options = [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION, PDO::ATTR_PERSISTENT => false] + $options;
        try {
            $pdo = new PDO($dsn, $username, $password, $options);
        } catch (PDOException $error) {
            return $dsns === [] ? throw $error : $this->connect($dsns);
        }
        foreach ($this->settings['statements'] as $statement) {
            $pdo->exec($statement);
        }

        return $pdo;
    }
}
