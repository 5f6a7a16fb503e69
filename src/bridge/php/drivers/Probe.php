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
    /**
     * An alarm ends the probe if a request takes this many seconds. It matters only once the master is gone, since the
     * master otherwise ends a probe that hangs.
     */
    private const LONGEST_REQUEST = 120;

    public function __construct(private Channel $channel, private string $connection)
    {
    }

    public function listen(Container $app): void
    {
        $serve = fn () => $this->serve(Driver::forConnection($app, $this->connection));
        $app->afterResolving(WorkCommand::class, $serve);
    }

    private function serve(Driver $driver): void
    {
        // A ticket can be a whole payload, so PHP's limit is lifted. The master watches the probe's memory for a leak.
        ini_set('memory_limit', '-1');
        $this->channel->sendText('answer', '');
        while ($this->channel->isOpen) {
            self::setAlarm(0);
            $request = $this->channel->receive(3600);
            if ($request === null) {
                continue;
            }
            self::setAlarm(self::LONGEST_REQUEST);
            try {
                $answer = $this->answer($driver, $request);
                $this->channel->sendText('answer', $answer ? 'yes' : 'no');
            } catch (Throwable $error) {
                $this->channel->sendText('refusal', ErrorText::withoutQuery($error));
                $canContinue = $driver->reconnect();
                // A driver that cannot list its queues throws on `find`, which a new process would not mend.
                if (!$canContinue && $request['type'] !== 'find') {
                    break;
                }
            }
        }
        exit(0);
    }

    private static function setAlarm(int $seconds): void
    {
        if (function_exists('pcntl_alarm')) {
            pcntl_alarm($seconds);
        }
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
                $driver->blockedClasses = $request['blocked'];
                $this->reportDepths($driver, $request['queues']);

                return true;
            case 'find':
                return $this->reportQueues($driver, $request['patterns']);
            case 'renew':
                $driver->renew($request['queue'], $request['ticket'], $request['seconds']);

                return true;
            default:
                return $driver->handBack($request['queue'], $request['ticket'], $request['seconds'], $request['crash']);
        }
    }

    /** @param list<string> $names Patterns among them are skipped. */
    private function reportDepths(Driver $driver, array $names): void
    {
        $queues = array_values(preg_grep('/\*/', $names, PREG_GREP_INVERT) ?: []);
        if ($queues === []) {
            return;
        }
        foreach ($driver->depths($queues) as $depth) {
            $held = $depth['held'] ?? [];
            unset($depth['held']);
            if (array_filter(array_diff_key($depth, ['queue' => true])) !== []) {
                $this->channel->send(['type' => 'depth'] + $depth);
            }
            foreach ($held as $report) {
                $this->channel->send(['type' => 'held_depth', 'queue' => $depth['queue']] + $report);
            }
        }
    }

    /**
     * Takes one step of the search for queues, and returns whether that ends a round.
     *
     * @param list<string> $patterns
     */
    private function reportQueues(Driver $driver, array $patterns): bool
    {
        [$names, $done] = $driver->findQueues($patterns);
        // The master follows a limited number of queues. In a fixed order, the same ones would always be left out.
        shuffle($names);
        foreach (array_unique($names) as $name) {
            if (Str::is($patterns, $name)) {
                $this->channel->sendText('found', $name);
            }
        }

        return $done;
    }
}
