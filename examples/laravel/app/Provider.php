<?php

namespace App;

use Illuminate\Foundation\Support\Providers\RouteServiceProvider;
use Illuminate\Support\Facades\{Auth, Route};

final class Provider extends RouteServiceProvider
{
    public function boot(): void
    {
        Auth::provider('guests', fn(): Guests => new Guests());
        $this->routes(fn() => Route::middleware('web')->group(base_path('routes/web.php')));
    }
}
