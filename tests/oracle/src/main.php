<?php

declare(strict_types=1);

namespace Drover\Oracle;

use InvalidArgumentException;

require dirname(__DIR__, 3) . '/bench/src/Process.php';
spl_autoload_register(static function (string $class): void {
    if (!str_starts_with($class, __NAMESPACE__)) {
        return;
    }
    $name = substr($class, strlen(__NAMESPACE__) + 1);
    foreach (['.', 'cases', 'results', 'servers', 'sides'] as $folder) {
        $file = __DIR__ . "/$folder/$name.php";
        if (is_file($file)) {
            require $file;
        }
    }
});
pcntl_async_signals(true);
// Drover refuses a directory that others can write to.
umask(022);

$options = new Options();
try {
    $cases = $options->cases();
} catch (InvalidArgumentException $error) {
    fwrite(STDERR, "{$error->getMessage()}\n");
    exit(2);
}
$installed = require "$options->app/vendor/composer/installed.php";
printf("Using Laravel %s on PHP %s\n", $installed['versions']['laravel/framework']['pretty_version'], PHP_VERSION);

$report = new Report($options);
$failures = SelfCheck::failures();
$report->count('the comparison itself', $failures === [], 0, implode(', ', $failures));

$worse = [];
$tasks = array_map(static fn (Scenario $case) => static fn (): Verdict => new Verdict($case, $options), $cases);
foreach (Parallel::run($tasks, $options->parallel) as $name => $verdict) {
    if ($verdict instanceof Verdict) {
        $report->add($name, $verdict);
        $worse += $verdict->complaints === [] ? [] : [$name => $verdict];
    } else {
        $report->count($name, false, 0, $verdict->getMessage());
    }
}

foreach ($options->expectsFaults || $options->shrink === 0 ? [] : $worse as $name => $verdict) {
    echo "The smallest case found for $name:\n";
    $report->explain("$name-smallest", Shrinker::shrink($verdict, $options));
}
exit($report->finish() ? 0 : 1);
