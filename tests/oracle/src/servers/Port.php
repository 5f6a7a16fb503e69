<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** A loopback port that stays a side's own while its server is down. */
final class Port
{
    public readonly int $number;
    /** @var resource The same number in UDP, which every side takes first. */
    public readonly mixed $claim;

    public function __construct()
    {
        do {
            // Below the range from which the kernel gives ports to clients.
            $number = random_int(20000, 32000);
            $claim = @stream_socket_server("udp://127.0.0.1:$number", flags: STREAM_SERVER_BIND);
        } while ($claim === false || @stream_socket_server("tcp://127.0.0.1:$number") === false);
        $this->number = $number;
        $this->claim = $claim;
    }
}
