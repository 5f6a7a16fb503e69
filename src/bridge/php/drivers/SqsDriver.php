<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Jobs\SqsJob;
use Throwable;

/** On SQS, a reservation is a message's visibility timeout, and its ticket is the receipt handle. */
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
        // A receipt handle stays valid after the job is released, so a later renewal would replace the release's delay.
        // This middleware reports each such request before it is sent.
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
            if (!isset($this->leases[$url])) {
                $attributes = $this->fetchAttributes($url, ['VisibilityTimeout'])->wait();
                $this->leases[$url] = (int) $attributes['VisibilityTimeout'];
            }
        } catch (Throwable) {
            // The job must run all the same. The probe meets this error too, and reports it.
        }

        return [$job->getSqsJob()['ReceiptHandle'], $this->leases[$url] ?? 0];
    }

    /** A FIFO message is not put back, because its copy would lose its place in the order. */
    public function putBack(Job $job, string $queue, string $body, int $delay): bool
    {
        if (str_ends_with($job->getQueue(), '.fifo')) {
            return false;
        }

        return $this->pushCopy($job, $queue, $body);
    }

    public function reconnect(): bool
    {
        return true;
    }

    public function depths(array $queues): iterable
    {
        $ready = 'ApproximateNumberOfMessages';
        $delayed = 'ApproximateNumberOfMessagesDelayed';
        $fetch = fn (string $name): mixed => $this->fetchAttributes($this->queue->getQueue($name), [$ready, $delayed]);
        foreach (array_chunk($queues, self::REQUESTS_AT_ONCE) as $chunk) {
            $promises = array_map($fetch, $chunk);
            foreach ($promises as $i => $answer) {
                try {
                    $count = array_map('intval', $answer->wait());
                    yield ['queue' => $chunk[$i], 'waiting' => $count[$ready], 'delayed' => $count[$delayed] ?? -1];
                } catch (Throwable $error) {
                    // A tenant's queue may have been deleted since it was found.
                    self::throwUnless($error, '/NonExistentQueue|QueueDoesNotExist/');
                }
            }
        }
    }

    public function findQueues(array $patterns): array
    {
        $names = [];
        $suffix = '/' . preg_quote((string) ProtectedAccess::get($this->queue, 'suffix'), '/') . '(?=(\.fifo)?$)/';
        foreach ($patterns as $pattern) {
            $request = array_filter(['QueueNamePrefix' => strstr($pattern, '*', true), 'MaxResults' => 1000]);
            foreach ($this->queue->getSqs()->getPaginator('ListQueues', $request)->search('QueueUrls') as $url) {
                $name = (string) preg_replace($suffix, '', basename($url));
                // A queue without the app's suffix belongs to another of the app's environments.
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

    public function deleteReservation(string $queue, string $ticket): bool
    {
        $url = $this->queue->getQueue($queue);
        try {
            $this->queue->getSqs()->deleteMessage(['QueueUrl' => $url, 'ReceiptHandle' => $ticket]);

            return true;
        } catch (Throwable $error) {
            self::throwUnless($error, '/ReceiptHandleIsInvalid|InvalidParameterValue/');

            return false;
        }
    }

    /**
     * A promise of these attributes of a queue.
     *
     * @param list<string> $attributes
     */
    private function fetchAttributes(string $url, array $attributes): mixed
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
