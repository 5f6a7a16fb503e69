<?php

namespace App\Jobs;

use App\Journal;
use App\Provider;
use Illuminate\Bus\Batchable;
use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Queue\InteractsWithQueue;

/** Does one of the Deeds, and writes its start and its end in the journal. */
class Task implements ShouldQueue
{
    use Batchable;
    use InteractsWithQueue;
    use Queueable;

    public $timeout;
    public $tries;
    public $backoff;
    public $retryUntil;
    public $maxExceptions;
    public $failOnTimeout;
    public $ballast = '';
    public $whenFailed = '';
    public $dispatched;

    public function __construct(public string $id, public string $deed = 'nothing', public $with = null)
    {
        $this->dispatched = hrtime(true) / 1e9;
    }

    public function handle()
    {
        Journal::write('start', $this->id, [
            'attempt' => $this->attempts(),
            'queue' => $this->job->getQueue(),
            'release' => Provider::$release . config('app.flavour'),
            'dispatched' => $this->dispatched,
        ]);
        Journal::write('end', $this->id, ['result' => (new Deeds($this))->{$this->deed}($this->with)]);
    }

    public function failed($error)
    {
        (new Deeds($this))->php($this->whenFailed);
        Journal::write('failed', $this->id, ['result' => $error?->getMessage()]);
    }
}
