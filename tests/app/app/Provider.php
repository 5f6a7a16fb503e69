<?php

namespace App;

use Illuminate\Support\ServiceProvider;

class Provider extends ServiceProvider
{
    public static $release;

    public function boot()
    {
        self::$release = require __DIR__ . '/release.php';
    }
}
