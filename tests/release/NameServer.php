<?php

namespace Drover\ReleaseTest;

/** A DNS server on loopback, which gives 127.0.0.1 for any name. */
final class NameServer
{
    private const TYPE_A = 1;

    public static function start()
    {
        $socket = stream_socket_server('udp://127.0.0.1:53', $code, $error, STREAM_SERVER_BIND);
        file_put_contents('/etc/resolv.conf', "nameserver 127.0.0.1\n");
        if (pcntl_fork() > 0) {
            return;
        }
        while (true) {
            $query = stream_socket_recvfrom($socket, 512, 0, $peer);
            stream_socket_sendto($socket, self::answer($query), 0, $peer);
        }
    }

    private static function answer($query)
    {
        $question = substr($query, 12, strpos($query, "\0", 12) - 12 + 5);
        $wantsAddress = unpack('n', substr($question, -4))[1] === self::TYPE_A;
        $header = substr($query, 0, 2) . pack('n5', 0x8180, 1, (int) $wantsAddress, 0, 0);
        $record = pack('n3Nn', 0xc00c, self::TYPE_A, 1, 60, 4) . inet_pton('127.0.0.1');

        return $header . $question . ($wantsAddress ? $record : '');
    }
}
