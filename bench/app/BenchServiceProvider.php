<?php

namespace App\Providers;

use App\Commands\Remote;
use App\Provider;
use Illuminate\Support\ServiceProvider;

/** Adds to a new app what the jobs of tests/app need, and the command that dispatches them. */
class BenchServiceProvider extends ServiceProvider
{
    public function register(): void
    {
        // A trial's settings come from .env, and are then kept by `config:cache`.
        config(json_decode(env('CONFIG', '[]'), true));
    }

    public function boot(): void
    {
        Provider::$release = require base_path('release.php');
        $this->commands([Remote::class]);
    }
}
