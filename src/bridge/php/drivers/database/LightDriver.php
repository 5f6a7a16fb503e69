<?php

declare(strict_types=1);

namespace Drover\Bridge;

/**
 * What DatabaseDriver does for a probe, without the app. Holds and very many queues are left to the app.
 *
 * @phpstan-import-type Depth from Driver
 */
final class LightDriver
{
    /** @var list<string> */
    public array $blockedClasses = [];

    private LightConnection $database;
    private QueueTable $table;
    private ReservedRows $reservedRows;

    /** @param array<string, mixed> $settings From DatabaseDriver::lightProbeSettings(). */
    public function __construct(array $settings)
    {
        $table = $settings['connection']['table'];
        $nameInTable = static fn (string $queue): string => $queue ?: $settings['default_queue'];
        $this->database = new LightConnection($settings['connection']);
        $this->table = new QueueTable($this->database, $table, $settings['retry_after'], $nameInTable);
        $this->reservedRows = new ReservedRows($this->database, $table, static fn (): mixed => $settings['lock']);
    }

    /**
     * @param list<string> $queues
     * @return list<Depth>|null Null if only the app can tell.
     */
    public function depths(array $queues): ?array
    {
        if (count($queues) > QueueTable::QUEUES_AT_ONCE) {
            return null;
        }
        $depths = [...$this->table->depths($queues, $this->table->rowLimit(count($queues)))];
        $involvesHolds = fn (array $depth): bool => QueueTable::involvesHolds($depth, $this->blockedClasses);

        return array_filter($depths, $involvesHolds) === [] ? $depths : null;
    }

    /**
     * @param list<string> $patterns
     * @return array{list<string>, bool}
     */
    public function findQueues(array $patterns): array
    {
        return [$this->table->names($patterns), true];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        $this->reservedRows->renew($ticket);
    }

    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        return $this->reservedRows->handBack($ticket, $backoff, $crash);
    }

    public function reconnect(): bool
    {
        $this->database->disconnect();

        return true;
    }
}
