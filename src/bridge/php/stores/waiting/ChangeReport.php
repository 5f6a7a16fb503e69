<?php

declare(strict_types=1);

namespace Drover\Bridge;

use Closure;
use Throwable;

/** What a change to waiting jobs has done so far. It also hears the master's request to stop. */
final class ChangeReport
{
    private const LISTED_QUEUES = 20;

    /** @var array<string, int> */
    private array $figures = ['count' => 0];
    /** @var array<string, int> */
    private array $queues = [];
    /** @var array{count: int, error_count: int, errors: list<string>} */
    private array $errors;
    private bool $mustStop = false;

    public function __construct(private AnswerFile $file)
    {
        $this->errors = StoreRequest::succeeded(0);
        // Without pcntl the signal ends the process at once, which loses no job either.
        if (function_exists('pcntl_signal')) {
            pcntl_signal(SIGTERM, function (): void {
                $this->mustStop = true;
            });
        }
    }

    /** Call between two chunks. */
    public function mayGoOn(int $seen, int $total): bool
    {
        $this->file->reportProgress(['count' => $this->figures['count'], 'seen' => $seen, 'total' => $total]);
        if (function_exists('pcntl_signal_dispatch')) {
            pcntl_signal_dispatch();
        }

        return !$this->mustStop;
    }

    /** @param array<WaitingJob> $jobs */
    public function countJobs(array $jobs): void
    {
        $this->add('count', count($jobs));
        foreach ($jobs as $job) {
            $this->queues[$job->queue] = ($this->queues[$job->queue] ?? 0) + 1;
        }
    }

    public function add(string $figure, int $number): void
    {
        $this->figures[$figure] = ($this->figures[$figure] ?? 0) + $number;
    }

    public function addError(string $text): void
    {
        $this->errors['error_count']++;
        $this->errors['errors'] = array_slice([...$this->errors['errors'], substr($text, 0, 500)], 0, 20);
    }

    /**
     * An error ends the change, but the answer still says how far it came.
     *
     * @return array<string, mixed>
     */
    public function run(Closure $change): array
    {
        try {
            $change();
        } catch (Throwable $error) {
            $this->addError(ErrorText::withoutQuery($error));
        }
        arsort($this->queues);

        return $this->figures + $this->errors + [
            'queues' => (object) array_slice($this->queues, 0, self::LISTED_QUEUES, true),
            'stopped' => $this->mustStop,
        ];
    }
}
