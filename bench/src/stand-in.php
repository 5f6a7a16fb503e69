<?php

// Speaks for an idle worker without booting an app, so that a small host can hold a thousand.

declare(strict_types=1);

require dirname(__DIR__, 2) . '/src/bridge/php/Channel.php';

$socket = stream_socket_client('unix://' . getcwd() . '/' . (getenv('SOCKET') ?: 'drover.sock')) ?: exit(1);
$send = static fn (array $message): bool => (bool) fwrite($socket, Drover\Bridge\Channel::encode($message));
$send(['command' => 'attach', 'target' => getenv('DROVER_WORKER')]);
fgets($socket);
$send(['type' => 'ready', 'host' => '127.0.0.1', 'port' => (int) getenv('PORT'), 'prefix' => 'q:']);
stream_set_timeout($socket, 3);
for ($admitted = false; !feof($socket) && !str_contains($order = (string) fgets($socket), 'leave');) {
    if (str_contains($order, 'recall')) {
        $admitted = !$send(['type' => 'waiting']);
    } elseif ($admitted = $admitted || str_contains($order, 'admit')) {
        $send(['type' => 'idle']);
    }
}
