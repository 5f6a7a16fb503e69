<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Jobs\SqsJob;
use Throwable;

/** A reservation is a message's visibility timeout. */
final class SqsDriver extends Driver
{
    /** Each request is billed, and this is how often a stock worker asks. */
    public const POLL = 3.0;

    private const LONGEST_INVISIBILITY = 43_200;
    private const REQUESTS_AT_ONCE = 20;

    /** @var array<string, int> visibility timeouts, by URL */
    private array $leases = [];

    public function prepare(Closure $settled): array
    {
        // A release leaves the receipt valid, so a later renewal would replace its delay.
        $watch = static function (mixed $command, mixed $request, callable $next) use ($settled): mixed {
            if (in_array($command->getName(), ['ChangeMessageVisibility', 'DeleteMessage'], true)) {
                $settled($command['ReceiptHandle']);
            }

            return $next($command, $request);
        };
        $this->queue->getSqs()->getHandlerList()->appendInit(
            static fn (callable $next): Closure => static fn (mixed $command, mixed $request = null): mixed
                => $watch($command, $request, $next),
        );

        return parent::prepare($settled);
    }

    public function reservation(Job $job): array
    {
        if (!$job instanceof SqsJob) {
            return ['', 0];
        }
        $url = $job->getQueue();
        try {
            $this->leases[$url] ??= (int) $this->ask($url, ['VisibilityTimeout'])->wait()['VisibilityTimeout'];
        } catch (Throwable) {
            // The job must run all the same. The probe meets this error too, and reports it.
        }

        return [$job->getSqsJob()['ReceiptHandle'], $this->leases[$url] ?? 0];
    }

    /** A copy would lose a FIFO message's place. */
    public function putBack(Job $job, string $queue, string $body): bool
    {
        return !str_ends_with($job->getQueue(), '.fifo') && $this->pushAnew($job, $queue, $body);
    }

    public function reconnect(): bool
    {
        return true;
    }

    public function depths(array $queues): iterable
    {
        [$ready, $delayed] = ['ApproximateNumberOfMessages', 'ApproximateNumberOfMessagesDelayed'];
        $ask = fn (string $queue): mixed => $this->ask($this->queue->getQueue($queue), [$ready, $delayed]);
        foreach (array_chunk($queues, self::REQUESTS_AT_ONCE) as $some) {
            foreach (array_map($ask, $some) as $i => $answer) {
                try {
                    $count = array_map('intval', $answer->wait());
                    yield ['queue' => $some[$i], 'waiting' => $count[$ready], 'delayed' => $count[$delayed] ?? -1];
                } catch (Throwable $error) {
                    // A tenant's queue may have been deleted since it was found.
                    self::throwUnless($error, '/NonExistentQueue|QueueDoesNotExist/');
                }
            }
        }
    }

    public function find(array $patterns): array
    {
        $names = [];
        $suffix = '/' . preg_quote((string) Inside::get($this->queue, 'suffix'), '/') . '(?=(\.fifo)?$)/';
        foreach ($patterns as $pattern) {
            $request = array_filter(['QueueNamePrefix' => strstr($pattern, '*', true), 'MaxResults' => 1000]);
            foreach ($this->queue->getSqs()->getPaginator('ListQueues', $request)->search('QueueUrls') as $url) {
                $name = (string) preg_replace($suffix, '', basename($url));
                // One without the app's suffix belongs to another of its environments.
                if (basename($this->queue->getQueue($name)) === basename($url)) {
                    $names[] = $name;
                }
            }
        }

        return [$names, true];
    }

    public function renew(string $queue, string $ticket, int $lease): void
    {
        $this->handBack($queue, $ticket, $lease, '');
    }

    /** A message cannot be changed, so a crash is not counted. */
    public function handBack(string $queue, string $ticket, int $backoff, string $crash): bool
    {
        try {
            $this->queue->getSqs()->changeMessageVisibility([
                'QueueUrl' => $this->queue->getQueue($queue),
                'ReceiptHandle' => $ticket,
                'VisibilityTimeout' => min($backoff, self::LONGEST_INVISIBILITY),
            ]);

            return true;
        } catch (Throwable $error) {
            self::throwUnless($error, '/ReceiptHandleIsInvalid|MessageNotInflight|InvalidParameterValue/');

            return false;
        }
    }

    /**
     * A promise of these attributes of a queue.
     *
     * @param list<string> $attributes
     */
    private function ask(string $url, array $attributes): mixed
    {
        return $this->queue->getSqs()->getQueueAttributesAsync(['QueueUrl' => $url, 'AttributeNames' => $attributes])
            ->then(static fn (mixed $result): mixed => $result['Attributes']);
    }

    private static function throwUnless(Throwable $error, string $codes): void
    {
        if (!method_exists($error, 'getAwsErrorCode') || !preg_match($codes, (string) $error->getAwsErrorCode())) {
            throw $error;
        }
    }
}
