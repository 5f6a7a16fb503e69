<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Container\Container;
use Illuminate\Contracts\Queue\Job;
use Illuminate\Queue\Console\WorkCommand;
use Illuminate\Queue\Events\JobFailed;
use Illuminate\Queue\Failed\DatabaseUuidFailedJobProvider;
use Illuminate\Queue\Jobs\DatabaseJob;

/** Undoes what a job has done to its process, before that can cost its own record or the next job. */
final class Cleanup
{
    /** What is wrong cannot be undone, so the worker must leave. */
    public bool $isSpoilt = false;

    private ?Job $job = null;
    private ?JobFailed $failure = null;
    private Transactions $beforeJob;
    private StaleConnections $stale;
    private Closure $pipe;
    private int $depth = 0;
    private string $directory;
    private int $umask;
    private int $buffers;
    private int $timeLimit;

    /** @param Closure(string): void $warn */
    public function __construct(private Container $app, private WorkCommand $command, private Closure $warn)
    {
        $this->beforeJob = new Transactions($app);
        $this->stale = new StaleConnections($app);
        $this->pipe = fn (object $job, Closure $next): mixed => $this->aroundHandle($job, $next);
        $this->directory = (string) getcwd();
        $this->umask = umask();
        $this->buffers = ob_get_level();
        $this->timeLimit = (int) ini_get('max_execution_time');
    }

    public function beforePop(): void
    {
        $this->stale->drop();
    }

    public function begin(Job $job): void
    {
        [$this->job, $this->failure, $this->depth] = [$job, null, 0];
        Guard::run(fn () => BusPipes::add($this->pipe));
    }

    /** The worker is about to die, and Laravel's record of the failure must not die in the job's transaction. */
    public function beforeTimeout(): void
    {
        $this->beforeJob->rollBack();
        $this->reopenOutput();
    }

    /** A job that has called fail() may still commit, so here the failure is only remembered. */
    public function noteError(object $event): void
    {
        $this->reopenOutput();
        if ($event instanceof JobFailed && $this->beforeJob->haveBegun()) {
            $this->failure = $event;
        }
    }

    public function finish(): void
    {
        Guard::run(function (): void {
            $this->rollBack($this->beforeJob);
            $this->repeatLostWrites();
        });
        Guard::run(fn () => $this->restoreProcess());
        [$this->job, $this->failure] = [null, null];
    }

    /** Comes before Laravel deletes, releases or fails the job. What a job dispatches itself is left to that job. */
    private function aroundHandle(object $job, Closure $next): mixed
    {
        if ($this->job === null || $this->depth > 0) {
            return $next($job);
        }
        $before = Guard::run(fn (): Transactions => new Transactions($this->app));
        $this->depth++;
        try {
            $result = $next($job);
            Guard::run(fn () => $this->keepIfUncommitted($before));

            return $result;
        } finally {
            $this->depth--;
            Guard::run(fn () => $this->rollBack($before));
            Guard::run(fn () => $this->reopenOutput());
            $this->stale->drop();
        }
    }

    /** The stock worker's delete is lost with such a transaction, so the job comes back after retry_after. */
    private function keepIfUncommitted(Transactions $before): void
    {
        if (!$this->job instanceof DatabaseJob || $this->job->isDeletedOrReleased()) {
            return;
        }
        $queue = Inside::get($this->job, 'database');
        if ($before->haveBegunOn($queue->getDatabase())) {
            $this->rollBack($before);
            $this->job->release((int) Inside::get($queue, 'retryAfter'));
        }
    }

    private function rollBack(Transactions $before): void
    {
        if (!$before->rollBack()) {
            return;
        }
        ($this->warn)('left a database transaction open, so it was rolled back; use DB::transaction()');
        // Where the queue is in that database, the rollback has undone the job's own end too.
        if ($this->job instanceof DatabaseJob && $this->job->isDeleted()) {
            $this->job->delete();
        }
    }

    /** The record of a failure that was written inside a transaction may have been rolled back with it. */
    private function repeatLostWrites(): void
    {
        if (($failure = $this->failure) === null) {
            return;
        }
        $store = $this->app['queue.failer'];
        $job = $failure->job;
        if ($store instanceof DatabaseUuidFailedJobProvider && $store->find($job->uuid()) === null) {
            $store->log($failure->connectionName, $job->getQueue(), $job->getRawBody(), $failure->exception);
        }
        if ($job instanceof DatabaseJob) {
            $job->delete();
        }
    }

    /** Laravel prints a line before it records a failure, and before each job, and throws if it cannot. */
    private function reopenOutput(): void
    {
        if (is_resource(STDOUT) && is_resource(STDERR)) {
            return;
        }
        $output = $this->command->getOutput()->getOutput();
        if (method_exists($output, 'getStream') && !is_resource($output->getStream())) {
            $stream = fopen(Channel::file('out'), 'r+');
            $assign = fn (): mixed => $this->stream = $stream; // @phpstan-ignore property.notFound
            Closure::bind($assign, $output, 'Symfony\Component\Console\Output\StreamOutput')();
        }
        $this->isSpoilt = true;
        ($this->warn)('closed standard output or error, so its worker is replaced');
    }

    private function restoreProcess(): void
    {
        $this->reopenOutput();
        for ($level = ob_get_level(); $level > $this->buffers; $level--) {
            ob_end_flush();
        }
        umask($this->umask);
        if (getcwd() !== $this->directory) {
            @chdir($this->directory);
        }
        // It would go on counting, and end some later job.
        if ((int) ini_get('max_execution_time') !== $this->timeLimit) {
            set_time_limit($this->timeLimit);
        }
    }
}
