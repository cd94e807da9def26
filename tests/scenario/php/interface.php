<?php

// Jobs that use each part of the interface.

enum Suit: string
{
    case Hearts = 'h';
}

enum Side
{
    case Left;
}

final class Point
{
    private string $secret = 'hidden';

    public function __construct(public int $x, public ?Point $next = null)
    {
    }

    public static function twice(int $number): int
    {
        return 2 * $number;
    }
}

final class Money implements JsonSerializable
{
    public function jsonSerialize(): array
    {
        return ['cents' => 5];
    }
}

function note(string $event): void
{
    file_put_contents('events', "$event\n", FILE_APPEND);
}

final class Noisy
{
    public function __construct(private string $name)
    {
    }

    public function __destruct()
    {
        note("destruct $this->name");
    }
}

echo "loading", " now\n";
Brood\progress(1, 2);
$greeting = Brood\setting('greeting');
$ofBuild = new Noisy('of the build');
$random = fopen('/dev/urandom', 'r');
fread($random, 1);
mt_srand(7);
$generator = new Random\Randomizer(new Random\Engine\Mt19937(1));
realpath('/proc/self/status');
sys_get_temp_dir();
Brood\before_freeze(fn() => note('freeze'));
Brood\on_worker_start(fn() => note('start'));
Brood\on_worker_exit(fn() => note('exit'));

return [
    'types' => fn(string $s, int $i, float $f, bool $b, array $a, int|float $n, $any = 'usual'): string
        => json_encode(func_get_args() + [6 => $any], JSON_PRESERVE_ZERO_FRACTION),
    'sum' => fn(int ...$numbers): int => array_sum($numbers),
    'twice' => [Point::class, 'twice'],
    'repeat' => 'str_repeat',
    'value' => fn(string $code): mixed => eval("return $code;"),
    'greeting' => fn(): array => [$greeting, Brood\setting('absent'), Brood\setting('absent', 'x')],
    'draws' => fn(): array
        => [mt_rand(), rand(), str_shuffle('abcdefghijklmnop'), bin2hex(fread($random, 8))],
    'keep' => function (): void {
        $GLOBALS['kept'] = new Noisy('of the worker');
        $GLOBALS['ofBuild'] = null;
        register_shutdown_function(note(...), 'shutdown');
    },
    'fork' => function (): int {
        if (($child = pcntl_fork()) === 0) {
            exit(5);
        }
        pcntl_waitpid($child, $status);
        return pcntl_wexitstatus($status);
    },
];
