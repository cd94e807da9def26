<?php

// The front controller for brood. All but the returned function runs once, in the master.

use Illuminate\Contracts\Http\Kernel;
use Illuminate\Http\Request;

$app = require __DIR__ . '/../bootstrap/app.php';
$kernel = $app->make(Kernel::class);
// Some providers expect a request while they boot. Each real one takes its place.
$app->instance('request', Request::create('/'));
$kernel->bootstrap();

// Making services here spares every request the work. Make none that belongs to one visitor, such
// as 'session.store' or a guard of 'auth'.
foreach (['auth', 'cookie', 'encrypter', 'session', 'url', 'view', 'blade.compiler'] as $service) {
    $app->make($service);
}
$app->make('view.engine.resolver')->resolve('blade');

return function () use ($kernel): void {
    $request = Request::capture();
    $response = $kernel->handle($request);
    $response->send();
    $kernel->terminate($request, $response);
};
