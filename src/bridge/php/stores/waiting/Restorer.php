<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Container\Container;

/** Pushes back the jobs that a delete has saved. It marks each in the file, so a second restore pushes none twice. */
final class Restorer
{
    private const JOBS_AT_ONCE = 150;
    private const BYTES_AT_ONCE = 400_000;

    private SavedJobs $file;
    /** @var array<string, Backlog> By connection. */
    private array $backlogs = [];

    public function __construct(
        private Container $app,
        private ChangeReport $report,
        private UniqueLocks $locks,
        private BatchCounts $batches,
        private bool $isDryRun,
    ) {
        $this->file = new SavedJobs();
    }

    public function restore(): void
    {
        $this->file->readMarks();
        foreach ($this->file->damagedLines as $line) {
            $this->report->addError("line $line of the file is damaged, and was left out");
        }
        $stillQueued = $this->doubtfulJobsInQueues();
        $seen = 0;
        foreach ($this->chunks() as $chunk) {
            $seen += count($chunk);
            $isDue = fn (int $number): bool
                => !in_array($this->file->markOf($number), [SavedJobs::NOT_DELETED, SavedJobs::RESTORED], true);
            $jobs = array_diff_key(array_filter($chunk, $isDue, ARRAY_FILTER_USE_KEY), $stillQueued);
            $this->report->add('restored_before', count($this->withMarks($chunk, [SavedJobs::RESTORED])));
            $this->report->add('doubtful', count($this->withMarks($jobs, [SavedJobs::UNKNOWN, SavedJobs::PUSHING])));
            $this->report->countJobs($this->isDryRun || $jobs === [] ? $jobs : $this->push($jobs));
            if (!$this->report->mayGoOn($seen, $this->file->jobCount)) {
                return;
            }
        }
    }

    /**
     * Of the few jobs that a kill has left in doubt, those that are in their queues need no push.
     *
     * @return array<int, WaitingJob> By their numbers.
     */
    private function doubtfulJobsInQueues(): array
    {
        $numbersByPlace = [];
        foreach ($this->file->jobs() as $number => $job) {
            if (in_array($this->file->markOf($number), [SavedJobs::UNKNOWN, SavedJobs::PUSHING], true)) {
                $numbersByPlace[$job->connection][$job->queue][self::fingerprint($job)][] = $number;
            }
        }
        $found = [];
        foreach ($numbersByPlace as $connection => $queues) {
            foreach ($queues as $queue => $numbers) {
                $found += $this->findInQueue((string) $connection, (string) $queue, $numbers);
            }
        }
        if (!$this->isDryRun) {
            $this->file->mark(SavedJobs::NOT_DELETED, $found);
        }

        return $found;
    }

    /**
     * @param array<string, list<int>> $numbers By fingerprint.
     * @return array<int, WaitingJob>
     */
    private function findInQueue(string $connection, string $queue, array $numbers): array
    {
        $found = [];
        foreach ($this->backlogOf($connection)->chunks($queue, '', true) as $chunk) {
            foreach ($chunk as $job) {
                $found += array_fill_keys($numbers[self::fingerprint($job)] ?? [], $job);
            }
        }

        return $found;
    }

    /** A job that has had an attempt meanwhile has another body, but the same UUID. */
    private static function fingerprint(WaitingJob $job): string
    {
        return $job->payload()->uuid() ?: sha1($job->body);
    }

    /** @return iterable<non-empty-array<int, WaitingJob>> Each is of one queue. */
    private function chunks(): iterable
    {
        $chunk = [];
        $bytes = 0;
        foreach ($this->file->jobs() as $number => $job) {
            $first = reset($chunk) ?: $job;
            $isElsewhere = $first->connection !== $job->connection || $first->queue !== $job->queue;
            if ($isElsewhere || count($chunk) >= self::JOBS_AT_ONCE || $bytes >= self::BYTES_AT_ONCE) {
                yield $chunk;
                $chunk = [];
                $bytes = 0;
            }
            $chunk[$number] = $job;
            $bytes += strlen($job->body);
        }
        if ($chunk !== []) {
            yield $chunk;
        }
    }

    /**
     * @param non-empty-array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob> Those that were pushed.
     */
    private function push(array $jobs): array
    {
        $first = reset($jobs);
        $backlog = $this->backlogOf($first->connection);
        $this->file->mark(SavedJobs::LOCKING, $this->withMarks($jobs, [SavedJobs::SETTLED]));
        $refused = $this->takeLocks($jobs);
        $this->file->mark(SavedJobs::SETTLED, $refused);
        $jobs = array_diff_key($jobs, $refused);
        if ($jobs === []) {
            return [];
        }
        // The batches come first, because a job may end as soon as it is pushed.
        $this->batches->add($this->withMarks($jobs, [SavedJobs::SETTLED, SavedJobs::LOCKING]));
        $this->file->mark(SavedJobs::PUSHING, $jobs);
        $backlog->push($jobs, $first->queue);
        $this->file->mark(SavedJobs::RESTORED, $jobs);

        return $jobs;
    }

    /**
     * @param array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob> Those whose lock another job has taken since the delete.
     */
    private function takeLocks(array $jobs): array
    {
        $refused = [];
        foreach ($jobs as $number => $job) {
            $hasLock = $this->locks->acquire($job);
            // With any other mark, the lock may still be this job's own.
            if (!$hasLock && $this->file->markOf($number) === SavedJobs::SETTLED) {
                $refused[$number] = $job;
                $this->report->addError("{$job->id()}: another job has its unique lock; it stays in the file");
            }
        }

        return $refused;
    }

    /**
     * @param array<int, WaitingJob> $jobs
     * @param list<string> $marks
     * @return array<int, WaitingJob>
     */
    private function withMarks(array $jobs, array $marks): array
    {
        $hasMark = fn (int $number): bool => in_array($this->file->markOf($number), $marks, true);

        return array_filter($jobs, $hasMark, ARRAY_FILTER_USE_KEY);
    }

    private function backlogOf(string $connection): Backlog
    {
        return $this->backlogs[$connection] ??= Driver::forConnection($this->app, $connection)->backlog();
    }
}
