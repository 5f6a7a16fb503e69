<?php

namespace App;

use Illuminate\Support\ServiceProvider;

class Provider extends ServiceProvider
{
    public static $release;

    /** CONFIG holds settings in JSON, by dotted key. AUTOLOAD names a further library. */
    public function register()
    {
        config(json_decode(env('CONFIG', '[]'), true));
        if (env('AUTOLOAD')) {
            require_once env('AUTOLOAD');
        }
    }

    public function boot()
    {
        $this->app['queue']->addConnector('files', fn () => new FileQueue());
        self::$release = require __DIR__ . '/release.php';
    }
}
