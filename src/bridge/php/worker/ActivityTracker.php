<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Database\Connection;
use Illuminate\Database\Events\ConnectionEstablished;
use Illuminate\Database\Events\QueryExecuted;
use Illuminate\Database\Events\StatementPrepared;
use Illuminate\Database\Events\TransactionRolledBack;
use Illuminate\Http\Client\Events\ConnectionFailed;
use Illuminate\Http\Client\Events\RequestSending;
use Illuminate\Http\Client\Events\ResponseReceived;
use Illuminate\Http\Client\Request;
use WeakMap;
use WeakReference;

/**
 * Notes each query and HTTP request of a job before it is sent, since a job that waits cannot be asked. The master
 * takes the values and secrets out of them before it shows them.
 */
final class ActivityTracker
{
    private const TEXT_LIMIT = 1500;
    private const REQUEST_LIMIT = 1000;

    /** The number of the running job, or 0. */
    private int $job = 0;
    /** @var WeakMap<object, true> */
    private WeakMap $hooked;
    /**
     * The requests without an answer. A redirect raises no event, but Laravel then drops its request.
     *
     * @var array<string, array{WeakReference<Request>, array<string, mixed>}>
     */
    private array $requests = [];

    public function __construct(private Channel $channel, private Details $details)
    {
        $this->hooked = new WeakMap();
    }

    /** Call once the app has booted. */
    public function listen(Dispatcher $events): void
    {
        $app = Container::getInstance();
        foreach ($app->resolved('db') ? $app['db']->getConnections() : [] as $connection) {
            $this->hook($connection);
        }
        $onConnection = fn (mixed $event) => $this->hook($event->connection);
        if (class_exists(ConnectionEstablished::class)) {
            $events->listen(ConnectionEstablished::class, ErrorGuard::listener($onConnection));
        } else {
            // Older versions of Laravel show a connection only with its first statement.
            $events->listen(QueryExecuted::class, ErrorGuard::listener($onConnection));
            $events->listen(StatementPrepared::class, ErrorGuard::listener(function (mixed $event): void {
                $this->hook($event->connection);
                $this->noteQuery($event->statement->queryString, $event->connection);
            }));
        }
        $onAnswer = function (mixed $event): void {
            unset($this->requests[self::keyOf($event->request)]);
            $this->noteOldestRequest();
        };
        $onQueryEnd = fn () => $this->noteOldestRequest();
        $events->listen([QueryExecuted::class, TransactionRolledBack::class], ErrorGuard::listener($onQueryEnd));
        $events->listen(RequestSending::class, ErrorGuard::listener(fn (mixed $event) => $this->add($event->request)));
        $events->listen([ResponseReceived::class, ConnectionFailed::class], ErrorGuard::listener($onAnswer));
    }

    /** What an earlier job has left in the file has that job's number, so nothing needs to be written here. */
    public function begin(int $job): void
    {
        $this->job = $job;
        $this->requests = [];
    }

    public function end(): void
    {
        $this->job = 0;
    }

    private function hook(object $connection): void
    {
        if (!isset($this->hooked[$connection]) && method_exists($connection, 'beforeExecuting')) {
            $this->hooked[$connection] = true;
            $connection->beforeExecuting(function (mixed $query, mixed $values, mixed $database): void {
                ErrorGuard::run(fn () => $this->noteQuery($query, $database));
            });
        }
    }

    private function noteQuery(string $query, Connection $connection): void
    {
        if ($this->isInJob()) {
            $text = substr($query, 0, self::TEXT_LIMIT);
            $this->details->writeActivity($this->activity('query', $text) + ['driver' => $connection->getDriverName()]);
        }
    }

    private function add(Request $request): void
    {
        if (!$this->isInJob()) {
            return;
        }
        $url = $request->toPsrRequest()->getUri();
        $activity = $this->activity('http', substr($url->getPath(), 0, self::TEXT_LIMIT)) + [
            'method' => $request->method(),
            'host' => $url->getHost(),
            'port' => $url->getPort() ?? ($url->getScheme() === 'https' ? 443 : 80),
        ];
        if (count($this->requests) < self::REQUEST_LIMIT) {
            $this->requests[self::keyOf($request)] = [WeakReference::create($request), $activity];
        }
        $this->details->writeActivity($activity);
    }

    private function noteOldestRequest(): void
    {
        if (!$this->isInJob()) {
            return;
        }
        foreach ($this->requests as $key => [$request, $activity]) {
            if ($request->get() !== null) {
                $this->details->writeActivity($activity);

                return;
            }
            unset($this->requests[$key]);
        }
        $this->details->clearActivity();
    }

    /** @return array<string, mixed> */
    private function activity(string $kind, string $text): array
    {
        return ['number' => $this->job, 'kind' => $kind, 'text' => $text, 'since' => hrtime(true) / 1e9];
    }

    private static function keyOf(Request $request): string
    {
        return $request->method() . ' ' . $request->url();
    }

    private function isInJob(): bool
    {
        return $this->job !== 0 && $this->channel->belongsToThisProcess();
    }
}
