<?php

declare(strict_types=1);

namespace App\Jobs;

use App\Ledger;
use Illuminate\Contracts\Queue\Job as Message;

/** Work that is no job object: a hand-written message, or a batch's callback. */
final class Handler
{
    public function __construct(private string $name = '')
    {
    }

    public function __invoke(): void
    {
        app(Ledger::class)->note('start', $this->name);
        app(Ledger::class)->note('effect', $this->name, $this->name);
        app(Ledger::class)->note('done', $this->name);
    }

    public function fire(Message $message, string $name): void
    {
        (new self($name))();
        $message->delete();
    }
}
