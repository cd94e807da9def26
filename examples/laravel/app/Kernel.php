<?php

namespace App;

use Illuminate\{Cookie, Foundation, Routing, Session, View};

final class Kernel extends Foundation\Http\Kernel
{
    protected $middleware = [
        Foundation\Http\Middleware\ValidatePostSize::class,
        Foundation\Http\Middleware\TrimStrings::class,
        Foundation\Http\Middleware\ConvertEmptyStringsToNull::class,
    ];

    protected $middlewareGroups = [
        'web' => [
            Cookie\Middleware\EncryptCookies::class,
            Cookie\Middleware\AddQueuedCookiesToResponse::class,
            Session\Middleware\StartSession::class,
            View\Middleware\ShareErrorsFromSession::class,
            Foundation\Http\Middleware\VerifyCsrfToken::class,
            Routing\Middleware\SubstituteBindings::class,
        ],
    ];
}
