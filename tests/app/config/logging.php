<?php

return [
    'default' => 'file',
    'channels' => [
        'file' => ['driver' => 'single', 'path' => env('SHARED') . '/laravel.log', 'permission' => 0666],
    ],
];
