<?php

namespace App;

use Illuminate\Queue\Connectors\ConnectorInterface;
use Illuminate\Queue\Jobs\Job;
use Illuminate\Queue\Queue;

/** A third-party driver with little more than size(), push() and pop(). A job is a file. */
class FileQueue extends Queue implements ConnectorInterface, \Illuminate\Contracts\Queue\Queue
{
    public function connect(array $config)
    {
        return $this;
    }

    /** The files `hang`, `leak` and `refuse` make it do so. */
    public function size($queue = null)
    {
        static $kept = [];
        while (file_exists(Journal::path('hang'))) {
            usleep(20_000);
        }
        $kept[] = file_exists(Journal::path('leak')) ? str_repeat('x', 8 << 20) : '';
        throw_if(file_exists(Journal::path('refuse')), new \RuntimeException('no entry to amqp://me:hunter2@host'));

        return count(glob(Journal::path("queued-$queue-*")));
    }

    public function pushOn($queue, $job, $data = '')
    {
        return $this->push($job, $data, $queue);
    }

    public function push($job, $data = '', $queue = null)
    {
        file_put_contents($new = Journal::path('new'), $this->createPayload($job, $queue, $data));
        rename($new, Journal::path('queued-' . ($queue ?? 'default') . '-' . hrtime(true)));
    }

    public function pushRaw($payload, $queue = null, array $options = [])
    {
        throw new \LogicException('not offered');
    }

    public function later($delay, $job, $data = '', $queue = null)
    {
        throw new \LogicException('not offered');
    }

    public function pendingSize($queue = null)
    {
        throw new \LogicException('not offered');
    }

    public function delayedSize($queue = null)
    {
        throw new \LogicException('not offered');
    }

    public function reservedSize($queue = null)
    {
        throw new \LogicException('not offered');
    }

    public function creationTimeOfOldestPendingJob($queue = null)
    {
        throw new \LogicException('not offered');
    }

    public function pop($queue = null)
    {
        foreach (glob(Journal::path("queued-$queue-*")) as $file) {
            if (@rename($file, $own = Journal::path('taken-' . getmypid()))) {
                return $this->job(file_get_contents($own), $queue);
            }
        }
    }

    private function job($body, $queue)
    {
        return new class ($this->container, $body, $queue) extends Job implements \Illuminate\Contracts\Queue\Job {
            public function __construct($container, private $body, $queue)
            {
                [$this->container, $this->queue, $this->connectionName] = [$container, $queue, 'files'];
            }

            public function getJobId()
            {
                return $this->uuid();
            }

            public function getRawBody()
            {
                return $this->body;
            }

            /** As drivers for raw messages do, it takes a body that is not JSON for a job's id. */
            public function fire()
            {
                is_array($this->payload()) ? parent::fire() : Journal::write('end', $this->body);
                $this->delete();
            }

            public function resolveName()
            {
                return is_array($this->payload()) ? parent::resolveName() : 'raw';
            }

            public function attempts()
            {
                return 1;
            }
        };
    }
}
