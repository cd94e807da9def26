<?php

// The usual front controller, for php-fpm.

use Symfony\Component\HttpFoundation\Request;

require __DIR__ . '/../autoload.php';

$kernel = new App\Kernel('prod', false);
$response = $kernel->handle($request = Request::createFromGlobals())->send();
$kernel->terminate($request, $response);
