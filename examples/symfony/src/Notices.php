<?php

namespace App;

use Symfony\Contracts\Service\ResetInterface;

/** A service that holds something of a request, and must therefore be reset after it. */
final class Notices implements ResetInterface
{
    /** @var list<string> */
    public array $all = [];

    public function reset(): void
    {
        $this->all = [];
    }
}
