<?php

declare(strict_types=1);

namespace Drover\Oracle;

use RuntimeException;
use Throwable;

/** One run of a case, on both sides at once. */
final class Trial
{
    private const LOGS = ['manager.log', 'workers.log', 'storage/ledger', 'storage/logs/laravel.log'];

    /** @var array<string, Fate> */
    public readonly array $stock;
    /** @var array<string, Fate> */
    public readonly array $drover;
    /** @var array<string, string> by file name */
    public readonly array $logs;

    public function __construct(Scenario $case, Options $options)
    {
        $root = "$options->stage/" . bin2hex(random_bytes(4));
        mkdir($root, 0755);
        $sides = iterator_to_array(Parallel::run([
            'stock' => static fn (): array => self::play($case, $options, "$root/stock", false),
            'drover' => static fn (): array => self::play($case, $options, "$root/drover", true),
        ], 2));
        $this->logs = self::readLogs($root);
        exec('rm -rf ' . escapeshellarg($root));

        foreach ($sides as $name => $side) {
            if ($side instanceof Throwable) {
                $log = substr($this->logs["$name-manager.log"] ?? '', -1500);

                throw new RuntimeException("the $name side broke: {$side->getMessage()}\n$log");
            }
        }
        $this->stock = $sides['stock'];
        $this->drover = $sides['drover'];
    }

    /** @return array<string, string> */
    public function complaints(): array
    {
        return Comparison::complaints($this->stock, $this->drover);
    }

    /** @return array<string, Fate> */
    private static function play(Scenario $case, Options $options, string $root, bool $isDrover): array
    {
        $site = new Site($root, $options->app);
        $manager = $isDrover
            ? new Drover($site, $case->settings(), "$options->stage/drover")
            : new Supervisor($site, $case->settings());

        return (new Side($case, $site, $manager))->play();
    }

    /** @return array<string, string> */
    private static function readLogs(string $root): array
    {
        $logs = [];
        foreach (['stock', 'drover'] as $side) {
            foreach (array_filter(self::LOGS, static fn (string $log): bool => is_file("$root/$side/$log")) as $log) {
                $logs["$side-" . basename($log)] = (string) file_get_contents("$root/$side/$log", length: 1 << 20);
            }
        }

        return $logs;
    }
}
