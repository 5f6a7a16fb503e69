<?php

namespace App\Commands;

use App\Jobs\Nothing;
use App\Journal;
use Illuminate\Console\Command;
use Illuminate\Database\Schema\Blueprint;
use Illuminate\Support\Facades\Schema;
use Throwable;

/** Stands in for the app's web side, without a boot for each request. */
class Remote extends Command
{
    protected $signature = 'remote';
    protected $description = 'Answers one JSON request on each line of standard input, such as {"id": "a", "count": 5}';

    public function handle()
    {
        $this->createTables();
        stream_set_timeout(STDIN, -1); // a socket would otherwise end after a quiet minute
        while (($line = fgets(STDIN)) !== false) {
            $request = json_decode($line, true);
            try {
                $answer = ['result' => match (true) {
                    isset($request['failed']) => $this->failedJobs(),
                    isset($request['php']) => eval("namespace App\\Jobs; {$request['php']}"),
                    default => $this->dispatchJobs($request),
                }];
            } catch (Throwable $error) {
                $answer = ['error' => $error->getMessage()];
                $this->laravel['redis']->purge();
            }
            echo json_encode($answer), "\n";
        }
    }

    private function failedJobs()
    {
        return $this->laravel['queue.failer']->all();
    }

    /** With `count`, ids are numbered: a-0, a-1. `every` puts that many seconds between them, on average. */
    private function dispatchJobs(array $request)
    {
        for ($i = 0; $i < ($request['count'] ?? 1); $i++) {
            usleep((int) (($request['every'] ?? 0) * mt_rand(500_000, 1_500_000)));
            if (!isset($request['id'])) {
                $this->laravel['queue']->pushOn($request['queue'] ?? null, new Nothing());
                continue;
            }
            $id = $request['id'] . (isset($request['count']) ? "-$i" : '');
            $class = 'App\\Jobs\\' . ($request['kind'] ?? '') . 'Task';
            $job = new $class($id, $request['do'] ?? 'nothing', $request['with'] ?? null);
            foreach (array_intersect_key($request, get_class_vars($class)) as $property => $value) {
                $job->$property = $property === 'id' ? $id : $value;
            }
            $job->ballast = str_repeat('x', $request['bytes'] ?? 0);
            dispatch($job);
        }

        return hrtime(true) / 1e9;
    }

    private function createTables()
    {
        $file = Journal::path('database.sqlite');
        if (file_exists($file)) {
            return;
        }
        touch($file);
        chmod($file, 0666);
        $this->laravel['db']->statement('pragma synchronous = off');
        Schema::create('failed_jobs', function (Blueprint $table) {
            $table->id();
            foreach (['uuid', 'connection', 'queue', 'payload', 'exception', 'failed_at'] as $column) {
                $table->text($column);
            }
        });
        Schema::create('job_batches', function (Blueprint $table) {
            foreach (['id', 'name', 'failed_job_ids', 'options'] as $column) {
                $table->text($column);
            }
            foreach (['total_jobs', 'pending_jobs', 'failed_jobs', 'cancelled_at', 'created_at', 'finished_at'] as $n) {
                $table->integer($n)->nullable();
            }
        });
        Schema::connection(config('queue.connections.database.connection'))->create('jobs', function ($table) {
            $table->id();
            $table->string('queue')->index();
            $table->longText('payload');
            foreach (['attempts', 'reserved_at', 'available_at', 'created_at'] as $column) {
                $table->unsignedInteger($column)->nullable();
            }
        });
    }
}
