<?php

declare(strict_types=1);

namespace Drover\Setup;

use BackedEnum;
use Illuminate\Foundation\Application;
use Illuminate\Support\Str;

/** The supervisors that Horizon would start. It needs only the config, so the package may be gone already. */
final class HorizonPlan
{
    /** While it is installed, the package fills in each top-level key that the app's file lacks. */
    private const PACKAGE_DEFAULTS = [
        'supervisor-1' => [
            'connection' => 'redis', 'queue' => ['default'], 'balance' => 'auto', 'maxProcesses' => 1, 'memory' => 128,
            'tries' => 1, 'timeout' => 60,
        ],
    ];

    /** @return array<string, mixed> */
    public static function describe(Application $app, string $environment): array
    {
        $config = (array) $app['config']['horizon'];
        $takesDefaults = !array_key_exists('defaults', $config) && isset($config['environments']);
        if ($takesDefaults) {
            $config['defaults'] = self::PACKAGE_DEFAULTS;
        }
        if ($environment === '') {
            $environment = (string) ($config['env'] ?? $app['config']['app.env']);
        }
        $environments = array_map('strval', array_keys($config['environments'] ?? []));
        // The first match wins, even if it is '*' and an exact one follows.
        $match = current(array_filter($environments, static fn (string $name): bool => Str::is($name, $environment)));
        $own = $match === false ? [] : $config['environments'][$match];
        $merged = $match === false ? [] : array_replace_recursive($config['defaults'] ?? [], $own);
        $supervisors = [];
        foreach ($merged as $name => $options) {
            $queues = $own[$name]['queue'] ?? null;
            $supervisors[] = [
                'name' => (string) $name,
                'options' => (object) self::optionsAsText((array) $options),
                'inherits_queues' => is_array($queues) && count($queues) < count($options['queue']),
            ];
        }
        $keys = array_map('strval', array_keys($config));
        $waits = (array) ($config['waits'] ?? []);

        return [
            'environment' => $environment,
            'environments' => $environments,
            'installed' => is_dir('vendor/laravel/horizon'),
            'takes_package_defaults' => $takesDefaults,
            'env_file' => $app->configurationIsCached() ? 'the cached config' : $app->environmentFile(),
            'supervisors' => $supervisors,
            'waits' => (object) array_map(static fn ($wait) => self::valueAsText($wait), $waits),
            'other_keys' => array_values(array_diff($keys, ['defaults', 'env', 'environments', 'waits'])),
        ];
    }

    /**
     * @param array<mixed> $options
     * @return array<string, string> Keyed by the names that Horizon uses internally. If an option is given under two
     *     spellings, the later one wins.
     */
    private static function optionsAsText(array $options): array
    {
        $text = [];
        foreach ($options as $key => $value) {
            $name = ['tries' => 'maxTries', 'processes' => 'maxProcesses'][$key] ?? Str::camel((string) $key);
            $text[$name] = self::valueAsText($value);
        }

        return $text;
    }

    private static function valueAsText(mixed $value): string
    {
        return match (true) {
            is_array($value) => implode(',', array_map(static fn (mixed $each) => self::valueAsText($each), $value)),
            $value instanceof BackedEnum => (string) $value->value,
            is_scalar($value) => (string) $value,
            default => '',
        };
    }
}
