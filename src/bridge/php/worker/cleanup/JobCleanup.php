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

/** Undoes what a job has done to its process, before that can lose the job's outcome or harm the next job. */
final class JobCleanup
{
    /** Set when a job has done something that cannot be undone, so that the worker must leave. */
    public bool $mustReplaceWorker = false;

    private ?Job $job = null;
    private ?JobFailed $failure = null;
    private TransactionSnapshot $beforeJob;
    private StaleConnections $staleConnections;
    private Closure $pipe;
    private int $depth = 0;
    private string $directory;
    private int $umask;
    private int $buffers;
    private int $timeLimit;

    /** @param Closure(string): void $warn */
    public function __construct(private Container $app, private WorkCommand $command, private Closure $warn)
    {
        $this->beforeJob = new TransactionSnapshot($app);
        $this->staleConnections = new StaleConnections($app);
        $this->pipe = fn (object $job, Closure $next): mixed => $this->aroundHandle($job, $next);
        $this->directory = (string) getcwd();
        $this->umask = umask();
        $this->buffers = ob_get_level();
        $this->timeLimit = (int) ini_get('max_execution_time');
    }

    public function beforePop(): void
    {
        $this->staleConnections->drop();
    }

    public function begin(Job $job): void
    {
        $this->job = $job;
        $this->failure = null;
        $this->depth = 0;
        ErrorGuard::run(fn () => BusPipes::add($this->pipe));
    }

    /** Laravel is about to record the failure and kill the worker, which would lose a row in an open transaction. */
    public function beforeTimeout(): void
    {
        $this->beforeJob->rollBack();
        $this->reopenOutput();
    }

    /**
     * A job that has called fail() may still commit its transaction, so the failure is only remembered for finish().
     */
    public function noteError(object $event): void
    {
        $this->reopenOutput();
        if ($event instanceof JobFailed && $this->beforeJob->hasNewTransactions()) {
            $this->failure = $event;
        }
    }

    public function finish(): void
    {
        ErrorGuard::run(function (): void {
            $this->rollBack($this->beforeJob);
            $this->repeatLostWrites();
        });
        ErrorGuard::run(fn () => $this->restoreProcess());
        $this->job = null;
        $this->failure = null;
    }

    /**
     * Cleans up after handle(), before Laravel deletes, releases or fails the job. A command that the job dispatches
     * synchronously passes through here too, and is left alone, since it may run in the job's transaction.
     */
    private function aroundHandle(object $job, Closure $next): mixed
    {
        if ($this->job === null || $this->depth > 0) {
            return $next($job);
        }
        $before = ErrorGuard::run(fn (): TransactionSnapshot => new TransactionSnapshot($this->app));
        $this->depth++;
        try {
            $result = $next($job);
            ErrorGuard::run(fn () => $this->releaseIfUncommitted($before));

            return $result;
        } finally {
            $this->depth--;
            ErrorGuard::run(fn () => $this->rollBack($before));
            ErrorGuard::run(fn () => $this->reopenOutput());
            $this->staleConnections->drop();
        }
    }

    /**
     * If a job leaves a transaction open on the queue's own database, the stock worker's delete is lost with that
     * transaction, and the job comes back after retry_after. This gives the same outcome.
     */
    private function releaseIfUncommitted(TransactionSnapshot $before): void
    {
        if (!$this->job instanceof DatabaseJob || $this->job->isDeletedOrReleased()) {
            return;
        }
        $queue = QuickDelete::queueOf($this->job);
        if ($before->hasNewTransactionOn($queue->getDatabase())) {
            $this->rollBack($before);
            $this->job->release((int) ProtectedAccess::get($queue, 'retryAfter'));
        }
    }

    private function rollBack(TransactionSnapshot $before): void
    {
        $wasOpen = $before->rollBack();
        if (!$wasOpen) {
            return;
        }
        ($this->warn)('left a database transaction open, so it was rolled back; use DB::transaction()');
        // If the queue's table is in that database, the rollback has also undone the deletion of the job's row.
        if ($this->job instanceof DatabaseJob && $this->job->isDeleted()) {
            $this->job->delete();
        }
    }

    /** The record of a failure that was written inside a transaction may have been rolled back with it. */
    private function repeatLostWrites(): void
    {
        $failure = $this->failure;
        if ($failure === null) {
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

    /**
     * Gives the command a new output if the job has closed it. Laravel prints a line before it records a failure, and
     * before each job, and throws if it cannot.
     */
    private function reopenOutput(): void
    {
        if (is_resource(STDOUT) && is_resource(STDERR)) {
            return;
        }
        $output = $this->command->getOutput()->getOutput();
        if (method_exists($output, 'getStream') && !is_resource($output->getStream())) {
            $stream = fopen(Channel::runtimeFile('out'), 'r+');
            $assign = function () use ($stream): void {
                $this->stream = $stream; // @phpstan-ignore property.notFound
            };
            Closure::bind($assign, $output, 'Symfony\Component\Console\Output\StreamOutput')();
        }
        $this->mustReplaceWorker = true;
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
        // A time limit that the job has set would go on counting, and end some later job.
        if ((int) ini_get('max_execution_time') !== $this->timeLimit) {
            set_time_limit($this->timeLimit);
        }
    }
}
