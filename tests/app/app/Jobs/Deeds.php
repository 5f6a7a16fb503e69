<?php

namespace App\Jobs;

use App\Journal;
use FFI;
use Illuminate\Contracts\Bus\Dispatcher;
use RuntimeException;

/** What a job can do, well or badly. What a deed returns goes into the journal. */
class Deeds
{
    private static $kept = [];

    public function __construct(private Task $task)
    {
    }

    public function nothing()
    {
    }

    /** Runs statements, in which `$this` is this object. */
    public function php($code)
    {
        return eval("namespace App\\Jobs; $code");
    }

    /** Returns how long it really slept, since any signal cuts a sleep short. */
    public function sleep($seconds)
    {
        $began = hrtime(true);
        usleep((int) ($seconds * 1e6));

        return (hrtime(true) - $began) / 1e9;
    }

    /** Runs until the file named `$gate` exists. Returns whether a signal reached it. */
    public function hold($gate, $chatter = false)
    {
        $disturbed = false;
        for ($line = 1; !file_exists(Journal::path($gate)); $line++) {
            $disturbed = time_nanosleep(0, 20_000_000) !== true || $disturbed;
            echo $chatter ? "chatter $line\n" : '';
        }

        return $disturbed;
    }

    public function chatter($gate)
    {
        return $this->hold($gate, true);
    }

    /** Waits in a socket read for what the test pushes to a list. */
    public function read($list)
    {
        $socket = stream_socket_client('tcp://127.0.0.1:' . config('database.redis.default.port'));
        fwrite($socket, "BLPOP $list 0\r\n");
        $read = [$socket];
        $none = null;

        return @stream_select($read, $none, $none, 60) === 1 ? trim(fgets($socket)) : 'interrupted';
    }

    public function print($text)
    {
        echo substr($text, 0, 3);
        usleep(30_000);
        echo substr($text, 3), "\n";
        file_put_contents('php://stderr', "stderr $text\n");
        error_log("error_log $text");
    }

    /** Prints each line in two writes. */
    public function count($lines)
    {
        for ($line = 0; $line < $lines; $line++) {
            echo $this->task->id, ' li';
            usleep(1000);
            echo "ne $line\n";
        }
    }

    public function shout($megabytes)
    {
        for ($line = 0; $line < $megabytes * 1024; $line++) {
            echo str_repeat('x', 1023), "\n";
        }
    }

    public function throw($message)
    {
        throw new RuntimeException($message);
    }

    /** Throws until the file named `$gate` exists. */
    public function throwUntil($gate)
    {
        throw_unless(file_exists(Journal::path($gate)), new RuntimeException('not yet'));
    }

    public function fail($message)
    {
        $this->task->fail(new RuntimeException($message));
    }

    /** On its first attempt only. */
    public function release($delay)
    {
        return $this->task->attempts() === 1 && $this->task->release($delay) === null;
    }

    public function releaseAndHold($gate)
    {
        $this->task->release(3600);
        $this->hold($gate);
    }

    public function throttled($key)
    {
        app('redis')->throttle($key)->block(0)->allow(2)->every(2)->then(
            fn () => Journal::write('allowed', $this->task->id),
            fn () => $this->task->release(1),
        );
    }

    /** Dispatches a job from each of two transactions, of which only the first commits. */
    public function transact()
    {
        foreach (['commit', 'rollBack'] as $end) {
            app('db')->beginTransaction();
            dispatch(new Task($this->task->id . "/$end"))->afterCommit();
            usleep(300_000);
            Journal::write($end, $this->task->id);
            app('db')->$end();
        }
    }

    public function exit($status)
    {
        exit($status);
    }

    /** Dies on its first attempt only. */
    public function dieOnce()
    {
        return $this->task->attempts() === 1 && posix_kill(getmypid(), SIGKILL);
    }

    public function exhaustMemory()
    {
        ini_set('memory_limit', '64M');
        $this->keep(128);
    }

    public function keep($megabytes)
    {
        self::$kept[] = str_repeat('x', $megabytes << 20);
    }

    /** Keeps memory that PHP's heap does not count. */
    public function keepNative($megabytes)
    {
        FFI::memset(self::$kept[] = FFI::new('char[' . ($megabytes << 20) . ']', false, true), 1, $megabytes << 20);
    }

    public function grow($megabytes)
    {
        $this->keep($megabytes);
        $this->hold('never');
    }

    public function shell($command)
    {
        return shell_exec(strtr($command, ['{shared}' => Journal::path(''), '{php}' => PHP_BINARY]));
    }

    /** Forks a child that leaves the session and its parent, and executes nothing. */
    public function daemonise($gate)
    {
        if (pcntl_fork() === 0) {
            posix_setsid();
            if (pcntl_fork() === 0) {
                Journal::write('child', $this->task->id);
                $this->hold('never');
            }
            posix_kill(getmypid(), SIGKILL);
        }
        $this->hold($gate);
    }

    public function sync($gate)
    {
        app(Dispatcher::class)->dispatchSync(new Task($this->task->id . '/inner'));
        Journal::write('after-sync', $this->task->id);
        $this->hold($gate);
    }

    public function inspect()
    {
        return [
            'uid' => posix_getuid(),
            'groups' => posix_getgroups(),
            'env' => getenv(),
            'cwd' => getcwd(),
            'nice' => pcntl_getpriority(),
            'parent' => posix_getppid(),
            'random' => mt_rand(),
            'argv' => $_SERVER['argv'],
            'opcache' => function_exists('opcache_get_status') && opcache_get_status(false) !== false,
        ];
    }

    public function resetOpcache()
    {
        return opcache_reset();
    }

    /** Compiles more code than a small opcache holds. */
    public function fillOpcache($megabytes)
    {
        for ($i = 0; $i < 2 * $megabytes; $i++) {
            $file = Journal::path("filler-$i.php");
            file_put_contents($file, '<?php return "' . str_pad('', 1 << 19, "$i-") . '";');
            touch($file, time() - 3600); // a new one would not be shared
            require $file;
        }
    }

    /** Writes to the worker's channel, as a compromised app could, and then holds. */
    public function forge($forgery)
    {
        foreach (get_resources('stream') as $stream) {
            if (stream_get_meta_data($stream)['stream_type'] === 'unix_socket') {
                for ($i = 0; $i < $forgery['times'] && @fwrite($stream, $forgery['text']); $i++) {
                    // Until the master cuts it off.
                }
            }
        }
        Journal::write('forged', $this->task->id);

        return $this->hold($forgery['gate']);
    }
}
