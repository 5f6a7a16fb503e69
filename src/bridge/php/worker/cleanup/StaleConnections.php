<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Predis\Client;
use Predis\Connection\NodeConnectionInterface;

/**
 * Keeps Predis and SMTP from using a connection that the server has closed while it was idle. PDO and phpredis need no
 * such help, since they connect again by themselves.
 */
final class StaleConnections
{
    private Throttle $throttle;

    public function __construct(private Container $app)
    {
        $this->throttle = new Throttle(milliseconds: 250);
    }

    public function drop(): void
    {
        if (!$this->throttle->isDue()) {
            return;
        }
        foreach ($this->resolved('redis', 'connections') as $connection) {
            ErrorGuard::run(static fn () => self::dropIfClosed($connection->client()));
        }
        foreach ($this->resolved('mail.manager', 'mailers') as $mailer) {
            ErrorGuard::run(static fn () => self::pingBeforeUse($mailer->getSymfonyTransport()));
        }
    }

    /** @return array<mixed> */
    private function resolved(string $manager, string $property): array
    {
        return $this->app->resolved($manager)
            ? (array) ErrorGuard::run(fn (): mixed => ProtectedAccess::get($this->app[$manager], $property))
            : [];
    }

    /** No command is waiting for a reply, so a readable socket means that the server is closing the connection. */
    private static function dropIfClosed(mixed $client): void
    {
        $node = $client instanceof Client ? $client->getConnection() : null;
        if (!$node instanceof NodeConnectionInterface || !$node->isConnected()) {
            return;
        }
        $stream = $node->getResource();
        $read = [is_object($stream) ? ProtectedAccess::get($stream, 'stream') : $stream];
        $none = null;
        $readable = @stream_select($read, $none, $none, 0);
        if ($readable === 1) {
            $node->disconnect();
        }
    }

    /** Symfony tests an SMTP connection only after 100 idle seconds, and many servers close one sooner. */
    private static function pingBeforeUse(object $transport): void
    {
        if (method_exists($transport, 'setPingThreshold')) {
            $transport->setPingThreshold(0);
        }
        // The failover and round-robin transports keep their members in a private property of RoundRobinTransport.
        foreach ((array) $transport as $name => $members) {
            if (str_ends_with((string) $name, "\0transports")) {
                foreach ($members as $member) {
                    self::pingBeforeUse($member);
                }
            }
        }
    }
}
