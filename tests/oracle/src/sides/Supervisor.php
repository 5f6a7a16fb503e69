<?php

declare(strict_types=1);

namespace Drover\Oracle;

/** The stock worker, set up as Laravel's manual has it. */
final class Supervisor extends Manager
{
    public function idleWorkers(): int
    {
        return $this->settings['workers'];
    }

    public function restartWorkers(string $how, WebTier $web): void
    {
        $web->restartQueue();
    }

    protected function prepare(): array
    {
        $root = $this->site->root;
        ['workers' => $workers, 'sleep' => $sleep, 'tries' => $tries, 'timeout' => $timeout] = $this->settings;
        // With its default of three retries it would give up during an outage, and be an easy mark.
        file_put_contents("$root/supervisord.conf", <<<INI
            [supervisord]
            nodaemon=true
            logfile=/dev/null
            logfile_maxbytes=0
            pidfile=$root/supervisord.pid
            childlogdir=$root

            [program:worker]
            process_name=%(program_name)s_%(process_num)02d
            command=php $root/current/artisan queue:work --sleep=$sleep --tries=$tries --timeout=$timeout
            directory=$root/current
            numprocs=$workers
            autorestart=true
            startretries=1000
            stopasgroup=true
            killasgroup=true
            stopwaitsecs=30
            redirect_stderr=true
            stdout_logfile=$root/workers.log
            INI);

        return ['supervisord', '-c', "$root/supervisord.conf"];
    }
}
