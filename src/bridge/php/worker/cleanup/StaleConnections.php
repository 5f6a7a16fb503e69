<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Predis\Client;
use Predis\Connection\NodeConnectionInterface;

/** PDO and phpredis connect again by themselves when a server has closed an idle connection. These two do not. */
final class StaleConnections
{
    private const CHECK_EVERY = 250_000_000;

    private int|float $checkedAt = 0;

    public function __construct(private Container $app)
    {
    }

    public function drop(): void
    {
        if (hrtime(true) - $this->checkedAt < self::CHECK_EVERY) {
            return;
        }
        $this->checkedAt = hrtime(true);
        foreach ($this->resolved('redis', 'connections') as $connection) {
            Guard::run(static fn () => self::dropIfClosed($connection->client()));
        }
        foreach ($this->resolved('mail.manager', 'mailers') as $mailer) {
            Guard::run(static fn () => self::pingBeforeUse($mailer->getSymfonyTransport()));
        }
    }

    /** @return array<mixed> */
    private function resolved(string $manager, string $property): array
    {
        return $this->app->resolved($manager)
            ? (array) Guard::run(fn (): mixed => Inside::get($this->app[$manager], $property))
            : [];
    }

    /** Nothing has been asked, so anything to read is the server's goodbye. */
    private static function dropIfClosed(mixed $client): void
    {
        $node = $client instanceof Client ? $client->getConnection() : null;
        if (!$node instanceof NodeConnectionInterface || !$node->isConnected()) {
            return;
        }
        $stream = $node->getResource();
        $read = [is_object($stream) ? Inside::get($stream, 'stream') : $stream];
        $none = null;
        if (@stream_select($read, $none, $none, 0) === 1) {
            $node->disconnect();
        }
    }

    /** Symfony tests an SMTP connection only after 100 idle seconds, and many servers close one sooner. */
    private static function pingBeforeUse(object $transport): void
    {
        if (method_exists($transport, 'setPingThreshold')) {
            $transport->setPingThreshold(0);
        }
        // Failover and round robin keep theirs in a private property of the latter.
        foreach ((array) $transport as $name => $members) {
            if (str_ends_with((string) $name, "\0transports")) {
                array_map(static fn (object $member) => self::pingBeforeUse($member), $members);
            }
        }
    }
}
