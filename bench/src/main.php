<?php

declare(strict_types=1);

namespace Drover\Bench;

$classes = ['Process', 'Site', 'Contender', 'Trials', 'Incidents', 'Scale', 'Tenants', 'Fleet', 'Backlog', 'History'];
foreach ([...$classes, 'Failures', 'Report'] as $class) {
    require __DIR__ . "/$class.php";
}
// Through exit(), so that destructors end what was started.
pcntl_async_signals(true);
pcntl_signal(SIGINT, static fn () => exit(1));
pcntl_signal(SIGTERM, static fn () => exit(1));

$options = array_filter(getopt('', ['rounds:', 'only:', 'trials:']) ?: [], 'is_string');
$options += ['rounds' => '3', 'only' => '', 'trials' => ''];
$wanted = static fn (string $option, string $name): bool => (bool) preg_match("~$options[$option]~i", $name);
$all = ['latency', 'burst', 'idle', 'deploy', 'throughput'];
$entries = [
    [new Contender('Drover', 'drover'), [...$all, 'zero', ...Incidents::TRIALS]],
    [new Contender('Drover, SQLite', 'drover', 'SQLite'), ['stoppedClass']],
    [new Contender('Drover, no FFI', 'drover', 'no FFI'), ['burst']],
    [new Contender('Drover, http', 'drover', 'http'), ['idle', 'throughput']],
    [new Contender('Bare worker', 'bare'), ['throughput']],
    [new Contender('Bare worker, blocking', 'bare', 'blocking'), ['latency']],
];
foreach (getenv('DROVER_BENCH_HORIZON') ? ['Supervisor', 'Horizon'] : ['Supervisor'] as $peer) {
    $entries[] = [new Contender($peer, strtolower($peer)), $all];
    $trials = ['latency', 'burst', 'idle', 'deploy', ...($peer === 'Horizon' ? Incidents::TRIALS : [])];
    $entries[] = [new Contender("$peer, tuned", strtolower($peer), 'tuned'), $trials];
    $entries[] = [new Contender("$peer, block_for", strtolower($peer), 'blocking'), ['latency', 'deploy']];
}
$entries = array_values(array_filter($entries, static fn (array $entry): bool => $wanted('only', $entry[0]->name)));

$report = new Report();
for ($round = 1; $round <= (int) $options['rounds']; $round++) {
    // Trial by trial, so that figures which are compared were taken close together.
    // The incidents are long and count jobs, so they run once.
    $trials = [...$all, 'zero', ...($round === 1 ? Incidents::TRIALS : [])];
    foreach (array_filter($trials, static fn (string $name): bool => $wanted('trials', $name)) as $trial) {
        foreach (array_filter($entries, fn (array $entry): bool => in_array($trial, $entry[1])) as [$contender]) {
            $runner = in_array($trial, Incidents::TRIALS, true) ? new Incidents($contender) : new Trials($contender);
            $figures = $runner->$trial($contender->site());
            $report->add($contender->name, $figures);
            fprintf(STDERR, "round %d, %s: %s\n", $round, $contender->name, json_encode(array_map(
                static fn (float $figure): float => round($figure, 2),
                $figures,
            )));
        }
    }
}
$report->print(array_map(static fn (array $entry): string => $entry[0]->name, $entries));
if ($wanted('trials', 'scale')) {
    Scale::report();
}
if ($wanted('trials', 'tenants')) {
    Tenants::report();
}
if ($wanted('trials', 'fleet')) {
    Fleet::report();
}
if ($wanted('trials', 'backlog')) {
    Backlog::report();
}
if ($wanted('trials', 'failures')) {
    Failures::report();
}
if ($wanted('trials', 'history')) {
    History::report();
}
if ($options['only'] . $options['trials'] === '') {
    file_put_contents(dirname(__DIR__, 2) . '/docs/benchmark.svg', $report->chart());
}
