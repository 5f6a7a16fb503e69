<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Queue\Console\WorkCommand;
use Illuminate\Support\Str;
use Throwable;

/**
 * Answers the master's questions about one connection, one at a time, through the app's own driver. The app boots as
 * it does for a worker, and so resolves the same settings, but `queue:work` is never run.
 */
final class Probe
{
    /** Only for a probe that hangs once its master is gone. */
    private const LONGEST_REQUEST = 120;

    public function __construct(private Channel $channel, private string $connection)
    {
    }

    public function listen(Container $app): void
    {
        $app->afterResolving(WorkCommand::class, fn () => $this->serve(Driver::of($app, $this->connection)));
    }

    private function serve(Driver $driver): void
    {
        ini_set('memory_limit', '-1'); // a ticket can be a whole payload, and the master watches for a leak
        $alarm = function_exists('pcntl_alarm') ? 'pcntl_alarm' : 'abs';
        $this->channel->tell('answer', '');
        while ($this->channel->open) {
            $alarm(0);
            if (($request = $this->channel->receive(3600)) === null) {
                continue;
            }
            $alarm(self::LONGEST_REQUEST);
            try {
                $this->channel->tell('answer', $this->answer($driver, $request) ? 'yes' : 'no');
            } catch (Throwable $error) {
                $this->channel->tell('refusal', Channel::describe(Channel::cause($error)));
                if (!$driver->reconnect() && $request['type'] !== 'find') {
                    break;
                }
            }
        }
        exit(0);
    }

    /** @param array<string, mixed> $request */
    private function answer(Driver $driver, array $request): bool
    {
        switch ($request['type']) {
            case 'scripts':
                require_once __DIR__ . '/RedisDriver.php';
                RedisDriver::$scripts = $request;

                return true;
            case 'read':
                $queues = array_values(preg_grep('/\*/', $request['queues'], PREG_GREP_INVERT) ?: []);
                foreach ($queues === [] ? [] : $driver->depths($queues) as $depth) {
                    if ($depth['waiting'] > 0 || ($depth['later'] ?? false) || ($depth['delayed'] ?? 0) !== 0) {
                        $this->channel->send(['type' => 'depth'] + $depth);
                    }
                }

                return true;
            case 'find':
                [$names, $done] = $driver->find($request['patterns']);
                // So that the same ones are not passed over in each round, once the master follows all that it can.
                shuffle($names);
                foreach (array_unique($names) as $name) {
                    if (Str::is($request['patterns'], $name)) {
                        $this->channel->tell('found', $name);
                    }
                }

                return $done;
            case 'renew':
                $driver->renew($request['queue'], $request['ticket'], $request['seconds']);

                return true;
            default:
                return $driver->handBack($request['queue'], $request['ticket'], $request['seconds'], $request['crash']);
        }
    }
}
