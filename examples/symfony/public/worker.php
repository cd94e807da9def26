<?php

// The front controller for brood. All but the returned function runs once, in the master.

use Symfony\Component\HttpFoundation\Request;

require __DIR__ . '/../autoload.php';

$kernel = new App\Kernel('prod', false);
$kernel->boot();

return function () use ($kernel): void {
    $request = Request::createFromGlobals();
    // This begins by resetting the services that the request before it has used.
    $response = $kernel->handle($request);
    $response->send();
    $kernel->terminate($request, $response);
};
