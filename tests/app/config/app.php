<?php

use Illuminate\Support\ServiceProvider;

$framework = method_exists(ServiceProvider::class, 'defaultProviders')
    ? ServiceProvider::defaultProviders()->toArray()
    : [
        Illuminate\Auth\AuthServiceProvider::class,
        Illuminate\Broadcasting\BroadcastServiceProvider::class,
        Illuminate\Bus\BusServiceProvider::class,
        Illuminate\Cache\CacheServiceProvider::class,
        Illuminate\Foundation\Providers\ConsoleSupportServiceProvider::class,
        Illuminate\Database\DatabaseServiceProvider::class,
        Illuminate\Encryption\EncryptionServiceProvider::class,
        Illuminate\Filesystem\FilesystemServiceProvider::class,
        Illuminate\Foundation\Providers\FoundationServiceProvider::class,
        Illuminate\Queue\QueueServiceProvider::class,
        Illuminate\Redis\RedisServiceProvider::class,
        Illuminate\Translation\TranslationServiceProvider::class,
        Illuminate\Validation\ValidationServiceProvider::class,
        Illuminate\View\ViewServiceProvider::class,
    ];

return [
    'name' => 'Shop',
    'env' => 'production',
    'key' => 'base64:' . base64_encode(str_repeat('test', 8)),
    'cipher' => 'AES-256-CBC',
    'timezone' => 'UTC',
    'locale' => 'en',
    'providers' => [...$framework, App\Provider::class],
    'shared' => env('SHARED'),
    'flavour' => env('FLAVOUR', ''),
];
