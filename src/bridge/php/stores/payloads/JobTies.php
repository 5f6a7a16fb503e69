<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;
use Illuminate\Support\Str;

/** The batch that a job is in, and the chain that follows it. They are read without unserializing the job. */
final class JobTies
{
    private const HAS_TIES = '/batchId";s:|chained";a:[1-9]/';

    public ?string $batch = null;
    public int $chainedJobs = 0;
    /** How many jobs the batch counts for this one. It counts each job of a chain. */
    public int $jobsInBatch = 0;

    /** Throws if the job is encrypted with a key that the app no longer has. */
    public static function read(Payload $payload): self
    {
        $ties = new self();
        $members = self::membersOf($payload);
        $chained = is_array($members['chained'] ?? null) ? $members['chained'] : [];
        $ties->chainedJobs = count($chained);
        // A job may have a property of that name for its own ends.
        if (Str::isUuid($members['batchId'] ?? null)) {
            $ties->batch = $members['batchId'];
            $isInBatch = static fn (mixed $job): bool => ($job->members['batchId'] ?? null) === $ties->batch;
            $ties->jobsInBatch = 1 + count(array_filter($chained, $isInBatch));
        }

        return $ties;
    }

    /** A job that cannot be read has none. */
    public static function of(Payload $payload): self
    {
        return ErrorGuard::run(static fn (): self => self::read($payload)) ?? new self();
    }

    /** @return array<mixed> */
    private static function membersOf(Payload $payload): array
    {
        $job = null;
        if ($payload->isEncrypted()) {
            // Laravel serializes the job, and its encrypter serializes that text once more.
            $decrypted = Container::getInstance()['encrypter']->decrypt($payload->command(), false);
            $job = SerializedReader::read((string) SerializedReader::read($decrypted));
        } elseif (preg_match(self::HAS_TIES, $payload->command())) {
            $job = $payload->data();
        }

        return $job instanceof SerializedObject ? $job->members ?? [] : [];
    }
}
