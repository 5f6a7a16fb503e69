<?php

declare(strict_types=1);

namespace App\Jobs;

use Closure;
use Illuminate\Support\Facades\Blade;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Log;
use Illuminate\Support\Facades\View;
use Symfony\Component\Process\Process;

/** A job's side effect. When all is well, its value is the job's name. */
final class Work
{
    public static function do(Job $job): string
    {
        $name = $job->plan['name'];
        if ($job->cargo !== self::cargo($job->plan['cargo'])) {
            return 'a changed payload';
        }

        return match ($job->plan['work']) {
            'require' => self::alone(static fn (): string => self::generate($name)),
            'view' => self::alone(static fn (): string => self::render($name)),
            'half-written-view' => self::alone(static fn (): string => self::renderTwice($name)),
            'subprocess' => (new Process(['printf', $name]))->mustRun()->getOutput(),
            default => self::act($job->plan['work'], $name),
        };
    }

    public static function cargo(string $kind): string
    {
        return match ($kind) {
            'none' => '',
            'odd' => "\0\r\n\"\\/ \u{1F404} \u{2028} {} [] %s \",\"attempts\":9}",
            'large' => str_repeat('0123456789', 200_000),
        };
    }

    /** A signal cuts sleep() short, which would give the two sides different jobs. */
    public static function pause(float $seconds): void
    {
        $until = microtime(true) + $seconds;
        while (microtime(true) < $until) {
            usleep(50_000);
        }
    }

    private static function act(string $work, string $name): string
    {
        match ($work) {
            'none' => null,
            'row' => DB::table('effects')->insert(['job' => $name]),
            'transaction' => DB::transaction(static fn (): bool => DB::table('effects')->insert(['job' => $name])),
            'open-transaction' => DB::beginTransaction(),
            'background' => exec('sleep 2 >/dev/null 2>&1 &'),
            'print' => print(str_repeat("a line of output\n", 1000)),
            'log-to-stderr' => Log::channel('stderr')->error($name),
            'close-stdout' => is_resource(STDOUT) && fclose(STDOUT),
            'chdir' => chdir(storage_path()),
            'reset-opcache' => function_exists('opcache_reset') && opcache_reset(),
            'leak' => $GLOBALS['leak'] ??= str_repeat('x', 140 << 20),
        };

        return $name;
    }

    /** Jobs share these files, and would race for them under the stock worker too. */
    private static function alone(Closure $work): string
    {
        $lock = fopen(storage_path('files.lock'), 'ce');
        flock($lock, LOCK_EX);

        return $work();
    }

    private static function generate(string $name): string
    {
        file_put_contents(storage_path('generated.php'), "<?php return '$name';");

        return require storage_path('generated.php');
    }

    private static function render(string $name, string $view = 'letter'): string
    {
        $source = storage_path("$view.blade.php");
        file_put_contents($source, "{{ '$name' }}");
        Blade::compile($source);

        return View::file($source)->render();
    }

    /** The first reading falls between another process's truncating the compiled view and its filling it. */
    private static function renderTwice(string $name): string
    {
        $source = storage_path("$name.blade.php");
        file_put_contents($source, "{{ '$name' }}");
        touch($source, time() - 60);
        file_put_contents(Blade::getCompiledPath($source), '');
        View::file($source)->render();

        return self::render($name, $name);
    }
}
