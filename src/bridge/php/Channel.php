<?php

declare(strict_types=1);

namespace Drover\Bridge;

/** This process's private connection to the master: one JSON object on each line. */
final class Channel
{
    public bool $open = true;
    private string $unread = '';
    private int|false $pid;

    /** @param resource $socket */
    private function __construct(private $socket)
    {
        $this->pid = getmypid();
    }

    /** False in a process that a job has forked. */
    public function isOwn(): bool
    {
        return getmypid() === $this->pid;
    }

    /** Returns once the master knows this process. One that it does not want, or cannot reach, ends here. */
    public static function attach(bool $forked): self
    {
        $socket = @stream_socket_client('unix://' . substr(dirname(__DIR__), 0, -strlen('.d')), $code, $reason);
        if ($socket === false) {
            fwrite(STDERR, "cannot reach the master: $reason\n");
            exit(1);
        }
        stream_set_timeout($socket, -1);
        $channel = new self($socket);
        $channel->send(['command' => 'attach', 'target' => getenv('DROVER_WORKER'), 'forked' => $forked]);
        while ($channel->open) {
            if (($channel->receive(60)['type'] ?? null) === 'attached') {
                return $channel;
            }
        }
        exit(0);
    }

    /** The path of one of this process's files in the master's directory. */
    public static function file(string $kind): string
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

    public function tell(string $type, string $text): void
    {
        $this->send(['type' => $type, 'text' => substr($text, 0, 2000)]);
    }

    /** An error in one line, without the credentials that a URL in it may hold. */
    public static function describe(\Throwable $error): string
    {
        $words = method_exists($error, 'getAwsErrorMessage') ? $error->getAwsErrorMessage() : '';
        $words = $words ?: $error->getMessage();

        return preg_replace(['~(?<=://)[^/\s@]+@~', '~(?<=password=)[^&\s]+~', '~\s+~'], ['', '', ' '], $words)
            ?: $error::class;
    }

    /** For a query, the database's own words, without the statement and its values. */
    public static function cause(\Throwable $error): \Throwable
    {
        return $error->getPrevious() instanceof \PDOException ? $error->getPrevious() : $error;
    }

    public function write(string $line): void
    {
        $this->open = $this->open && is_resource($this->socket) && @fwrite($this->socket, $line) === strlen($line);
    }

    /**
     * The next message. Null after `$seconds`, after a signal, or once the channel has closed.
     *
     * @return array<string, mixed>|null
     */
    public function receive(float $seconds): ?array
    {
        while (($end = strpos($this->unread, "\n")) === false) {
            if (!$this->readMore($seconds)) {
                return null;
            }
        }
        $message = json_decode(substr($this->unread, 0, $end), true);
        $this->unread = substr($this->unread, $end + 1);
        if (isset($message['ticket_length'])) {
            while (strlen($this->unread) < $message['ticket_length'] && $this->open) {
                $this->readMore(60);
            }
            $message['ticket'] = substr($this->unread, 0, $message['ticket_length']);
            $this->unread = substr($this->unread, $message['ticket_length']);
        }

        return $this->open || !isset($message['ticket']) ? $message : null;
    }

    private function readMore(float $seconds): bool
    {
        $read = [$this->socket];
        $none = null;
        $whole = (int) $seconds;
        if (!$this->open || !@stream_select($read, $none, $none, $whole, (int) (($seconds - $whole) * 1e6))) {
            return false;
        }
        $data = (string) @stream_socket_recvfrom($this->socket, $this->unread === '' ? 2048 : 1 << 20);
        $this->open = $data !== '';
        $this->unread .= $data;

        return true;
    }

    public function close(): void
    {
        $this->open = false;
        fclose($this->socket);
    }
}
