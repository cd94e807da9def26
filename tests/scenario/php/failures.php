<?php

// The ways in which a job can fail.

function recurse(int $depth): int
{
    return recurse($depth + 1) + 1; // recursion
}

function recurse_through_c(): array
{
    return array_map(recurse_through_c(...), [1]); // recursion through C
}

function hoard(string $limit): never
{
    ini_set('memory_limit', $limit);
    for ($all = [];;) {
        $all[] = str_repeat('x', 1 << 20); // hoard
    }
}

return [
    'pid' => getmypid(...),
    'throw' => fn() => throw new DomainException('no such thing'), // throw
    'fatal' => fn() => require __FILE__ . '.clash', // fatal
    'exit' => fn() => exit(3),
    'loop' => function (): never {
        for ($text = '';; $text = md5($text)); // loop
    },
    'recurse' => fn(): int => recurse(0),
    'recurse.c' => recurse_through_c(...),
    'hoard' => hoard(...),
    'warn' => fn(): mixed => [][1], // warn
];
