<?php

declare(strict_types=1);

namespace App;

use Illuminate\Queue\Connectors\ConnectorInterface;

final class HeldConnector implements ConnectorInterface
{
    /** @param array<string, mixed> $config */
    public function connect(array $config): HeldQueue
    {
        return new HeldQueue(app('redis'), $config['queue'], $config['connection'], $config['retry_after']);
    }
}
