<?php

declare(strict_types=1);

namespace App\Jobs;

use App\Ledger;
use Illuminate\Bus\Batchable;
use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Queue\InteractsWithQueue;
use RuntimeException;

/** Does what its plan says, and writes each step in the ledger. */
class Job implements ShouldQueue
{
    use Batchable;
    use InteractsWithQueue;
    use Queueable;

    public ?int $tries;
    public ?int $timeout;
    public ?int $backoff;
    public ?int $maxExceptions;
    public bool $failOnTimeout;
    public string $cargo;

    /** @param array<string, mixed> $plan */
    public function __construct(public array $plan)
    {
        $this->tries = $plan['tries'] ?: null;
        $this->timeout = $plan['timeout'] ?: null;
        $this->backoff = $plan['backoff'] ?: null;
        $this->maxExceptions = $plan['max_exceptions'] ?: null;
        $this->failOnTimeout = $plan['fail_on_timeout'];
        $this->delay = $plan['delay'] ?: null;
        $this->cargo = Work::cargo($plan['cargo']);
    }

    public function retryUntil(): ?int
    {
        return ['none' => null, 'past' => time() - 1, 'far' => time() + 3600][$this->plan['retry_until']];
    }

    /** @return list<object> */
    public function middleware(): array
    {
        return Guard::middleware($this);
    }

    public function handle(Ledger $ledger): void
    {
        Guard::around($this, fn () => $this->run($ledger));
    }

    public function failed(): void
    {
        app(Ledger::class)->note('failing', $this->plan['name']);
        Work::pause($this->plan['failed_seconds']);
        app(Ledger::class)->note('failed', $this->plan['name']);
        if ($this->plan['failed_throws']) {
            throw new RuntimeException('failed() throws');
        }
    }

    private function run(Ledger $ledger): void
    {
        $name = $this->plan['name'];
        $ledger->note('start', $name);
        // Starts are counted, not attempts, since a guard may spend more attempts on one side.
        $start = count($ledger->find('start', $name));
        $witness = Guard::witness($this);
        $ledger->note('effect', $name, $witness === false ? 'ran beside the holder of its lock' : Work::do($this));
        if ($start === $this->plan['held']) {
            $ledger->holdFor($this->plan['round']);
        }
        Work::pause($this->plan['seconds']);
        if ($this->plan['trouble'] !== 'none' && $start <= $this->plan['times']) {
            Trouble::cause($this);

            return;
        }
        $ledger->note('done', $name);
    }
}
