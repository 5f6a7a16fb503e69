<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** This process's private connection to the master: one JSON object on each line. */
final class Channel
{
    public bool $isOpen = true;
    private string $buffer = '';
    /** @var list<array<string, mixed>> Messages that have come while another was awaited. */
    private array $deferred = [];
    private int|false $pid;

    /** @param resource $socket */
    private function __construct(private $socket)
    {
        $this->pid = getmypid();
    }

    /** Is false in a process that a job has forked, which inherits the socket but must not use it. */
    public function belongsToThisProcess(): bool
    {
        return getmypid() === $this->pid;
    }

    /** Returns once the master has accepted this process. It exits if the master refuses it or cannot be reached. */
    public static function attach(bool $forked): self
    {
        // The master writes this file to SOCKET.d/bridge.
        $socketPath = substr(dirname(__DIR__), 0, -strlen('.d'));
        $socket = @stream_socket_client("unix://$socketPath", $code, $reason);
        if ($socket === false) {
            fwrite(STDERR, "cannot reach the master: $reason\n");
            exit(1);
        }
        stream_set_timeout($socket, -1);
        $channel = new self($socket);
        $channel->send(['command' => 'attach', 'target' => getenv('DROVER_WORKER'), 'forked' => $forked]);
        while ($channel->isOpen) {
            $message = $channel->receive(60);
            if (($message['type'] ?? null) === 'attached') {
                return $channel;
            }
        }
        exit(0);
    }

    /** The path of one of this process's files in the master's directory. */
    public static function runtimeFile(string $kind): string
    {
        return dirname(__DIR__) . '/' . getenv('DROVER_WORKER') . '.' . $kind;
    }

    /** @param array<string, mixed> $message */
    public static function encode(array $message): string
    {
        return json_encode($message, JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR) . "\n";
    }

    /** @param array<string, mixed> $message */
    public function send(array $message): void
    {
        $this->write(self::encode($message));
    }

    public function sendText(string $type, string $text): void
    {
        $this->send(['type' => $type, 'text' => substr($text, 0, 2000)]);
    }

    public function write(string $line): void
    {
        if (!$this->isOpen || !is_resource($this->socket)) {
            $this->isOpen = false;

            return;
        }
        $written = @fwrite($this->socket, $line);
        $this->isOpen = $written === strlen($line);
    }

    /**
     * The next message. Null after `$seconds`, after a signal, or once the channel has closed.
     *
     * @return array<string, mixed>|null
     */
    public function receive(float $seconds): ?array
    {
        return array_shift($this->deferred) ?? $this->readMessage($seconds);
    }

    /**
     * Waits for a message of one of these types, and keeps any other for receive(). Null once the channel has closed.
     *
     * @param list<string> $types
     * @return array<string, mixed>|null
     */
    public function receiveOneOf(array $types): ?array
    {
        while ($this->isOpen) {
            $message = $this->readMessage(60);
            if (in_array($message['type'] ?? null, $types, true)) {
                return $message;
            }
            if ($message !== null) {
                $this->deferred[] = $message;
            }
        }

        return null;
    }

    /** @return array<string, mixed>|null */
    private function readMessage(float $seconds): ?array
    {
        while (!str_contains($this->buffer, "\n")) {
            $hasRead = $this->readMore($seconds);
            if (!$hasRead) {
                return null;
            }
        }
        [$line, $this->buffer] = explode("\n", $this->buffer, 2);
        $message = json_decode($line, true);
        // A ticket follows its message as raw bytes.
        if (isset($message['ticket_length'])) {
            while (strlen($this->buffer) < $message['ticket_length'] && $this->isOpen) {
                $this->readMore(60);
            }
            $message['ticket'] = substr($this->buffer, 0, $message['ticket_length']);
            $this->buffer = substr($this->buffer, $message['ticket_length']);
        }
        $mayBeCutShort = isset($message['ticket']) && !$this->isOpen;

        return $mayBeCutShort ? null : $message;
    }

    private function readMore(float $seconds): bool
    {
        if (!$this->isOpen) {
            return false;
        }
        $read = [$this->socket];
        $none = null;
        $wholeSeconds = (int) $seconds;
        $microseconds = (int) (($seconds - $wholeSeconds) * 1e6);
        $isReadable = @stream_select($read, $none, $none, $wholeSeconds, $microseconds);
        if (!$isReadable) {
            return false;
        }
        $data = (string) @stream_socket_recvfrom($this->socket, $this->buffer === '' ? 2048 : 1 << 20);
        $this->isOpen = $data !== '';
        $this->buffer .= $data;

        return true;
    }

    public function close(): void
    {
        $this->isOpen = false;
        fclose($this->socket);
    }
}
