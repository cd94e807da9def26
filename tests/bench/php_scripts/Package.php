<?php

namespace App;

use Illuminate\Support\Facades\{Blade, Event, Gate};
use Illuminate\Support\ServiceProvider;

/** What the provider of an ordinary package does. The benchmark makes numbered copies of it. */
final class Package extends ServiceProvider
{
    public function register(): void
    {
        foreach (['client', 'store', 'manager', 'factory', 'registry'] as $service) {
            $this->app->singleton("Package.$service", fn(): object => new \ArrayObject([$service]));
        }
    }

    public function boot(): void
    {
        Event::listen('Package.changed', fn(): bool => true);
        Gate::define('Package.manage', fn(object $user): bool => false);
        Blade::directive('Package', fn(string $text): string => $text);
        $this->loadViewsFrom(resource_path('views'), 'Package');
    }
}
