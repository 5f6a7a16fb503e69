<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Illuminate\Foundation\Application;

/**
 * Deletes and moves waiting jobs, and makes delayed ones ready. With `dry_run` it only counts them.
 *
 * @phpstan-type Request array<string, string>
 * @phpstan-type Answer array<string, mixed>
 */
final class WaitingChanges
{
    private ChangeReport $report;
    private UniqueLocks $locks;
    private BatchCounts $batches;

    public function __construct(private Application $app, AnswerFile $file)
    {
        $this->report = new ChangeReport($file);
        $this->locks = new UniqueLocks($app);
        $this->batches = new BatchCounts($app);
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function delete(array $request): array
    {
        $file = self::isDryRun($request) ? null : new SavedJobs();
        $delete = function (Backlog $backlog, array $jobs) use ($file): array {
            $deleted = $file === null ? $jobs : $this->saveAndRemove($backlog, $jobs, $file);
            foreach ($deleted as $job) {
                $ties = JobTies::of($job->payload());
                $this->report->add('chains', $ties->chainedJobs > 0 ? 1 : 0);
                $this->report->add('chained_jobs', $ties->chainedJobs);
                $this->report->add('in_batches', $ties->batch === null ? 0 : 1);
                $this->report->add('unique', UniqueLocks::isHeldBy($job) ? 1 : 0);
                $this->report->add('unknown_class', UniqueLocks::isUnknown($job) ? 1 : 0);
            }

            return $deleted;
        };
        $search = new WaitingSearch($this->app, $request);

        return $this->changeEach($search, $request, $delete, 'waiting job; if it runs, use `jobs cancel`');
    }

    /**
     * @param non-empty-array<int, WaitingJob> $jobs
     * @return array<int, WaitingJob>
     */
    private function saveAndRemove(Backlog $backlog, array $jobs, SavedJobs $file): array
    {
        $saved = $file->save($jobs);
        $deleted = $backlog->remove($saved);
        $file->mark(SavedJobs::NOT_DELETED, array_diff_key($saved, $deleted));
        $file->mark(SavedJobs::DELETED, $deleted);
        foreach ($deleted as $job) {
            if (!$this->locks->release($job)) {
                $this->report->addError("{$job->id()}: it is deleted, but its unique lock could not be freed");
            }
        }
        $finishedBatches = $this->batches->subtract($deleted);
        $file->mark(SavedJobs::SETTLED, $deleted);
        $this->report->add('finished_batches', count($finishedBatches));
        foreach ($finishedBatches as $batch) {
            foreach ($this->batches->finish($batch) as $error) {
                $this->report->addError("a callback of the batch $batch->id has failed: $error");
            }
        }

        return $deleted;
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function move(array $request): array
    {
        $search = new WaitingSearch($this->app, $request);
        $search->skipQueue($request['to']);
        $move = static fn (Backlog $backlog, array $jobs): array
            => self::isDryRun($request) ? $jobs : $backlog->move($jobs, $request['to']);

        return $this->changeEach($search, $request, $move, 'waiting job in another queue');
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function makeReady(array $request): array
    {
        $search = new WaitingSearch($this->app, ['state' => WaitingJob::DELAYED] + $request);
        $makeReady = static fn (Backlog $backlog, array $jobs): array
            => self::isDryRun($request) ? $jobs : $backlog->makeReady($jobs);

        return $this->changeEach($search, $request, $makeReady, 'delayed job');
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function restore(array $request): array
    {
        $restorer = new Restorer($this->app, $this->report, $this->locks, $this->batches, self::isDryRun($request));

        return $this->report->run(static fn () => $restorer->restore());
    }

    /**
     * @param Request $request
     * @param Closure(Backlog, non-empty-array<int, WaitingJob>): array<int, WaitingJob> $change Gives those it changed.
     * @param string $what What an id must name.
     * @return Answer
     */
    private function changeEach(WaitingSearch $search, array $request, Closure $change, string $what): array
    {
        $answer = $this->report->run(function () use ($search, $request, $change, $what): void {
            $namesIds = ($request['ids'] ?? '') !== '';
            $left = StoreRequest::atMost($request);
            foreach ($search->chunks(!self::isDryRun($request)) as $backlog => $jobs) {
                $hasMore = count($jobs) > $left;
                $jobs = array_slice($jobs, 0, $left, true);
                $changed = $jobs === [] ? [] : $change($backlog, $jobs);
                $left -= count($changed);
                $this->report->countJobs($changed);
                $this->report->add('started_meanwhile', count($jobs) - count($changed));
                if ($namesIds && count($changed) < count($jobs)) {
                    $this->reportStarted($jobs, $changed);
                }
                if ($hasMore) {
                    $search->noteProblem('more jobs match now than were agreed to, and the rest are left as they are');
                }
                if ($hasMore || !$this->report->mayGoOn($search->seen, $search->total)) {
                    return;
                }
            }
            foreach ($search->idsNotFound() as $id) {
                $this->report->addError("$id: there is no such $what");
            }
        });

        return $answer + ['problems' => $search->problems()];
    }

    /**
     * @param array<WaitingJob> $jobs
     * @param array<WaitingJob> $changed
     */
    private function reportStarted(array $jobs, array $changed): void
    {
        $idOf = static fn (WaitingJob $job): string => $job->id();
        foreach (array_diff(array_map($idOf, $jobs), array_map($idOf, $changed)) as $id) {
            $this->report->addError("$id: it has just left its place in the queue, and may have started");
        }
    }

    /** @param Request $request */
    private static function isDryRun(array $request): bool
    {
        return ($request['dry_run'] ?? '') === 'true';
    }
}
