<?php

return [
    App\Providers\AppServiceProvider::class,
    App\Providers\BenchServiceProvider::class,
];
