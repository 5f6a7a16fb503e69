<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Queue\Console\WorkCommand;
use Throwable;

/**
 * Answers the master's questions about one connection, one at a time, through the app's own driver. The app boots as
 * it does for a worker, and so resolves the same settings, but `queue:work` is never run.
 *
 * A light probe boots no app. It is given a database connection by the probe before it.
 */
final class Probe
{
    /**
     * An alarm ends the probe if a request takes this many seconds. It matters only once the master is gone, since the
     * master otherwise ends a probe that hangs.
     */
    private const LONGEST_REQUEST = 120;

    private Driver|LightDriver $driver;

    public function __construct(private Channel $channel)
    {
    }

    public function serveAfterBoot(Container $app, string $connection): void
    {
        $app->afterResolving(WorkCommand::class, function () use ($app, $connection): void {
            $this->driver = Driver::forConnection($app, $connection);
            $this->serve();
        });
    }

    public function serve(): void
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
                $this->channel->send($this->answer($request));
            } catch (Throwable $error) {
                $this->channel->sendText('refusal', ErrorText::withoutQuery($error));
                $canContinue = !isset($this->driver) || $this->driver->reconnect();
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

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed> The message that ends the answer.
     */
    private function answer(array $request): array
    {
        switch ($request['type']) {
            case 'scripts':
                require_once __DIR__ . '/RedisDriver.php';
                RedisDriver::$scripts = $request;

                return self::done(true);
            case 'light':
                return $this->lightProbeSettings();
            case 'connect':
                $this->driver = new LightDriver(json_decode($request['connection'], true));
                StartupPages::unmap();

                return self::done(true);
            case 'read':
                $this->driver->blockedClasses = $request['blocked'];

                return $this->reportDepths($request['queues']) ? self::done(true) : ['type' => 'needs_app'];
            case 'find':
                return self::done($this->reportQueues($request['patterns']));
            case 'renew':
                $this->driver->renew($request['queue'], $request['ticket'], $request['seconds']);

                return self::done(true);
            default:
                ['queue' => $queue, 'ticket' => $ticket, 'seconds' => $backoff, 'crash' => $crash] = $request;

                return self::done($this->driver->handBack($queue, $ticket, $backoff, $crash));
        }
    }

    /** @return array<string, string> */
    private static function done(bool $yes): array
    {
        return ['type' => 'answer', 'text' => $yes ? 'yes' : 'no'];
    }

    /** @return array<string, mixed> */
    private function lightProbeSettings(): array
    {
        $settings = $this->driver instanceof Driver ? $this->driver->lightProbeSettings() : null;

        return $settings === null
            ? self::done(false)
            : ['type' => 'light', 'extension_dir' => ini_get('extension_dir'), 'text' => Channel::encode($settings)];
    }

    /**
     * False if only the app can read them.
     *
     * @param list<string> $names Patterns among them are skipped.
     */
    private function reportDepths(array $names): bool
    {
        $queues = array_values(preg_grep('/\*/', $names, PREG_GREP_INVERT) ?: []);
        $depths = $queues === [] ? [] : $this->driver->depths($queues);
        foreach ($depths ?? [] as $depth) {
            $held = $depth['held'] ?? [];
            unset($depth['held']);
            if (array_filter(array_diff_key($depth, ['queue' => true])) !== []) {
                $this->channel->send(['type' => 'depth'] + $depth);
            }
            foreach ($held as $report) {
                $this->channel->send(['type' => 'held_depth', 'queue' => $depth['queue']] + $report);
            }
        }

        return $depths !== null;
    }

    /**
     * Takes one step of the search for queues, and returns whether that ends a round.
     *
     * @param list<string> $patterns
     */
    private function reportQueues(array $patterns): bool
    {
        [$names, $done] = $this->driver->findQueues($patterns);
        // The master follows a limited number of queues. In a fixed order, the same ones would always be left out.
        shuffle($names);
        $asRegex = static fn (string $pattern): string => str_replace('\*', '.*', preg_quote($pattern, '/'));
        $anyPattern = '/^(?:' . implode('|', array_map($asRegex, $patterns)) . ')\z/su';
        foreach (array_unique($names) as $name) {
            if (preg_match($anyPattern, $name)) {
                $this->channel->sendText('found', $name);
            }
        }

        return $done;
    }
}
