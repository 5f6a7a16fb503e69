<?php

declare(strict_types=1);

namespace Drover\Bench;

spl_autoload_register(static fn (string $class) => require __DIR__ . '/' . basename(strtr($class, '\\', '/')) . '.php');
// Through exit(), so that destructors end what was started.
pcntl_async_signals(true);
pcntl_signal(SIGINT, static fn () => exit(1));
pcntl_signal(SIGTERM, static fn () => exit(1));

$options = array_filter(getopt('', ['rounds:', 'only:', 'trials:']) ?: [], 'is_string');
$options += ['rounds' => '3', 'only' => '', 'trials' => ''];
$wanted = static fn (string $option, string $name): bool => (bool) preg_match("~$options[$option]~i", $name);

$report = new Report();
for ($round = 1; $round <= (int) $options['rounds']; $round++) {
    // Trial by trial, so that figures which are compared were taken close together.
    foreach (Schedule::ofRound($round) as [$title, $contender, $run]) {
        if ($wanted('trials', $title) && $wanted('only', $contender->name)) {
            $figures = $run($contender);
            $report->add($contender->name, $figures);
            $rounded = array_map(static fn (float $figure): float => round($figure, 2), $figures);
            fprintf(STDERR, "round %d, %s: %s\n", $round, $contender->name, json_encode($rounded));
        }
    }
}
$report->print();
(new Ratios($report))->print();

$tables = [
    'scale' => Scale::class,
    'tenants' => Tenants::class,
    'fleet' => Fleet::class,
    'backlog' => Backlog::class,
    'failures' => Failures::class,
    'history' => History::class,
];
foreach ($tables as $title => $class) {
    if ($wanted('trials', $title)) {
        $class::report();
    }
}
if ($options['only'] === '' && $report->canDrawChart()) {
    file_put_contents(dirname(__DIR__, 2) . '/docs/benchmark.svg', $report->chart());
}
