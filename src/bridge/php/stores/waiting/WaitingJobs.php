<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Illuminate\Foundation\Application;
use Throwable;

/**
 * Lists, counts and shows the jobs that are ready or delayed.
 *
 * @phpstan-type Request array<string, string>
 * @phpstan-type Answer array<string, mixed>
 */
final class WaitingJobs
{
    /** Each job may have a tag of its own. All further names are counted together. */
    private const NAME_LIMIT = 100_000;
    private const LISTED_NAMES = 1000;

    public function __construct(private Application $app)
    {
    }

    /**
     * @param Request $request `skip` is how many jobs earlier pages have had.
     * @return Answer
     */
    public function list(array $request): array
    {
        $search = new WaitingSearch($this->app, $request);
        $limit = StoreRequest::limit($request);
        $toSkip = (int) ($request['skip'] ?? 0);
        $jobs = [];
        $hasMore = false;
        foreach ($search->jobs() as $job) {
            if ($toSkip > 0) {
                $toSkip--;
            } elseif (count($jobs) < $limit) {
                $jobs[] = $job->summary();
            } else {
                $hasMore = true;
                break;
            }
        }

        return ['jobs' => $jobs, 'more' => $hasMore, 'problems' => $search->problems()];
    }

    /**
     * @param Request $request
     * @return Answer
     */
    public function count(array $request): array
    {
        $search = new WaitingSearch($this->app, $request);
        $total = 0;
        $counts = [];
        $delayed = [];
        foreach ($search->jobs() as $job) {
            $total++;
            foreach (self::namesOf($job, $request['by']) as $name) {
                $name = isset($counts[$name]) || count($counts) < self::NAME_LIMIT ? $name : '(other)';
                $counts[$name] = ($counts[$name] ?? 0) + 1;
                $delayed[$name] = ($delayed[$name] ?? 0) + ($job->state() === WaitingJob::DELAYED ? 1 : 0);
            }
        }
        arsort($counts);
        $groups = [];
        foreach (array_slice($counts, 0, self::LISTED_NAMES, true) as $name => $count) {
            $ready = $count - $delayed[$name];
            $groups[] = ['name' => (string) $name, 'count' => $count, 'ready' => $ready, 'delayed' => $delayed[$name]];
        }

        return [
            'total' => $total,
            'groups' => $groups,
            'more' => count($counts) > self::LISTED_NAMES,
            'problems' => $search->problems(),
        ];
    }

    /** @return list<string> A job without tags is counted under the empty name. */
    private static function namesOf(WaitingJob $job, string $by): array
    {
        return match ($by) {
            'queue' => [$job->queue],
            'tag' => array_map([Payload::class, 'shorten'], $job->payload()->tags()) ?: [''],
            default => [substr($job->payload()->name(), 0, 300)],
        };
    }

    /**
     * Gives the job if it waits, or else if it is among the failed jobs. Either place may be out of reach.
     *
     * @param Request $request
     * @return Answer
     */
    public function show(array $request): array
    {
        $problems = [];
        try {
            $search = new WaitingSearch($this->app, $request);
            foreach ($search->jobs() as $job) {
                return ['job' => $job->summary() + Arguments::answerFor($job->payload()), 'problems' => []];
            }
            $problems = $search->problems();
        } catch (Throwable $error) {
            $problems[] = ErrorText::withoutQuery($error);
        }
        $failed = ErrorGuard::run(fn (): ?array => (new FailedJobs($this->app))->withUuid($request['ids']));

        return ['job' => $failed, 'problems' => $failed === null ? $problems : []];
    }
}
