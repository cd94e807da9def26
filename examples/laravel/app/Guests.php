<?php

namespace App;

use Illuminate\Auth\GenericUser;
use Illuminate\Contracts\Auth\{Authenticatable, UserProvider};

/** A guest is whoever gives a name, so that the example needs no database. */
final class Guests implements UserProvider
{
    public function retrieveById(mixed $identifier): Authenticatable
    {
        return new GenericUser(['id' => $identifier, 'remember_token' => null]);
    }

    public function retrieveByCredentials(array $credentials): Authenticatable
    {
        return $this->retrieveById($credentials['name']);
    }

    public function validateCredentials(Authenticatable $user, array $credentials): bool
    {
        return true;
    }

    public function retrieveByToken(mixed $identifier, mixed $token): ?Authenticatable
    {
        return null;
    }

    public function updateRememberToken(Authenticatable $user, mixed $token): void
    {
    }
}
