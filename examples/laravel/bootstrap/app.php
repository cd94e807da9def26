<?php

use Illuminate\Contracts;
use Illuminate\Foundation;

// Debian's php-laravel-framework. With Composer, this is vendor/autoload.php.
require_once 'Illuminate/autoload.php';
spl_autoload_register(function (string $class): void {
    if (str_starts_with($class, 'App\\')) {
        require dirname(__DIR__) . '/app/' . substr($class, strlen('App\\')) . '.php';
    }
});

// Under systemd, the state directory is the one folder that the service can write in.
$storage = getenv('STATE_DIRECTORY') ?: dirname(__DIR__) . '/storage';
if (!is_dir("$storage/views")) {
    mkdir("$storage/sessions", 0700, true);
    mkdir("$storage/views", 0700);
}
foreach (['SERVICES', 'PACKAGES', 'CONFIG', 'ROUTES', 'EVENTS'] as $cache) {
    $_SERVER["APP_{$cache}_CACHE"] = "$storage/" . strtolower($cache) . '.php';
}

$app = new Foundation\Application(dirname(__DIR__));
$app->useStoragePath($storage);
$app->singleton(Contracts\Http\Kernel::class, App\Kernel::class);
$app->singleton(Contracts\Console\Kernel::class, Foundation\Console\Kernel::class);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);

return $app;
