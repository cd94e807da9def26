<?php

// Arrays and strings that the build leaves in every kind of place, and random operations on them.

function text(): string
{
    return ['', 'é', 'key', '7', '07', "nul\0"][mt_rand(0, 5)] . str_repeat('ab', mt_rand(0, 3))
        . (mt_rand(0, 1) ? mt_rand(0, 9) : '');
}

/** Lists and maps as programs leave them: with holes, moved pointers and idle references. */
function make(int $depth = 0): mixed
{
    if ($depth > 0 && mt_rand(0, 4) < $depth + 1) {
        return [text(), text(), mt_rand(-5, 5), mt_rand() / 7, null, true][mt_rand(0, 5)];
    }
    [$array, $isMap] = [[], mt_rand(0, 1)];
    for ($left = mt_rand(0, 9); $left--;) {
        $isMap ? $array[text()] = make($depth + 1) : $array[] = make($depth + 1);
    }
    if ($array && !mt_rand(0, 2)) {
        unset($array[array_rand($array)]);
    }
    if (!mt_rand(0, 3)) {
        foreach ($array as &$element);
        unset($element);
    }
    if (!mt_rand(0, 3)) {
        next($array);
    }
    return $array;
}

final class Holder
{
    public static array $shared;
    public array $own;
}

/** Closures that each give a reference to one place, which holds an array. */
function places(int $seed, string $name): array
{
    mt_srand($seed);
    $GLOBALS[$name] = make();
    [$holder, $loose, $captured, $twin] = [new Holder(), (object) ['any' => make()], make(), make()];
    $holder->own = make();
    $mixed = [new stdClass(), make(), $twin, $twin, array_map(fn() => text(), range(0, 5000))];
    return [
        function &() use ($name) {
            return $GLOBALS[$name];
        },
        fn&() => $holder->own,
        fn&() => $loose->any,
        function &() use (&$captured) {
            return $captured;
        },
        ...array_map(function (int $index) use (&$mixed): Closure {
            return function &() use (&$mixed, $index) {
                return $mixed[$index];
            };
        }, [1, 2, 3, 4]),
        new ArrayObject($twin),
        SplFixedArray::fromArray([make(), text()]),
    ];
}

function operate(array &$array): mixed
{
    $key = $array && mt_rand(0, 3) ? array_keys($array)[mt_rand(0, count($array) - 1)] : text();
    if (is_array($array[$key] ?? null) && mt_rand(0, 1)) {
        return operate($array[$key]);
    }
    $isText = is_string($array[$key] ?? null);
    switch (mt_rand(0, 21)) {
        case 0: return $array[] = make(2);
        case 1: return $array[$key] = make(2);
        case 2: unset($array[$key]); return null;
        case 3: return array_pop($array);
        case 4: return array_shift($array);
        case 5: return array_unshift($array, text());
        case 6: return array_splice($array, mt_rand(0, 3), mt_rand(0, 2), [text()]);
        case 7: return uasort($array, fn($a, $b) => strcmp(json_encode($a), json_encode($b)));
        case 8: return ksort($array, SORT_STRING);
        case 9: return shuffle($array);
        case 10: return [current($array), next($array), key($array)];
        case 11: return [end($array), prev($array)];
        case 12: return $isText ? $array[$key] .= 'more' : null;
        case 13: return $isText && $array[$key] !== '' ? $array[$key][0] = 'Z' : null;
        case 14: return array_walk_recursive($array, fn(&$leaf) => $leaf = is_int($leaf) ? 1 : $leaf);
        case 15: return $array += make(0);
        case 16: return $array = array_merge($array, array_slice($array, 1, 2));
        case 17: return $array = array_replace_recursive($array, [$key => [0 => 'new']]);
        case 18: $copy = $array; $copy[$key] = 'copy'; return [$copy === $array, count($copy)];
        case 19: $object = (object) $array; $object->added = 1; return (array) $object;
        case 20: $boxed = new ArrayObject($array); $boxed[$key] = 2; return $boxed->getArrayCopy();
        default:
            foreach ($array as &$element) {
                $element = is_string($element) ? strtoupper($element) : $element;
            }
            return gc_collect_cycles() * 0;
    }
}

/** A digest of each step's result, and then of all that is left. */
function play(array $places, int $seed): array
{
    mt_srand($seed);
    [$fixed, $boxed] = [array_pop($places), array_pop($places)];
    for ($trace = []; count($trace) < 300;) {
        $array = &$places[mt_rand(0, count($places) - 1)]();
        $trace[] = md5(json_encode(operate($array), JSON_INVALID_UTF8_SUBSTITUTE));
        unset($array);
        $boxed[text()] = count($trace);
        $inner = $fixed[0];
        operate($inner);
        $fixed[0] = $inner;
    }
    $left = [array_map(fn(Closure $place): array => $place(), $places), $boxed, $fixed];
    return [...$trace, md5(print_r($left, true))];
}

/** Whether PHP passes it around without counting. */
function is_frozen(array|string $value): bool
{
    ob_start();
    debug_zval_dump($value);
    return str_contains(strtok(ob_get_clean(), "\n"), ' interned');
}

function remembered(): array
{
    static $value;
    return $value ??= [uniqid()];
}

function bottom_of(array $nest): array
{
    while (is_array($nest[0])) {
        $nest = $nest[0];
    }
    return $nest;
}

function records(): array
{
    return array_map(fn(int $i): array => ["name $i", ["key $i" => [$i, "tag $i"]]], range(1, 15000));
}

$frozen = array_map(fn(int $seed): array => places($seed, "frozen$seed"), range(0, 39));

Holder::$shared = records();
define('RECORDS', records());
[$global, $holder, $captured, $queue] = [records(), new Holder(), records(), new SplQueue()];
$holder->own = records();
$queue[] = records();
$fixed = SplFixedArray::fromArray(records());
$decoded = json_decode(json_encode(['all' => records()]), false);
$touched = records();
foreach ($touched as &$last);
$byClosure = fn(): array => $captured;
unset($captured);
remembered();
for ($deep = [uniqid()], $i = 0; $i < 300000; $i++) {
    $deep = [$deep];
}
$circle = [uniqid()];
$circle[] = &$circle;

return [
    'frozen' => fn(int $seed): array => play($frozen[$seed], $seed),
    'ordinary' => fn(int $seed): array => play(places($seed, "ordinary$seed"), $seed),
    'kinds' => fn(): array => array_map(is_frozen(...), [
        'global' => $GLOBALS['global'][5], 'static property' => Holder::$shared[5],
        'constant' => RECORDS[5], 'object' => $holder->own[5], 'closure' => $byClosure()[5],
        'static variable' => remembered(), 'queue' => $queue[0][5], 'fixed array' => $fixed[5],
        'decoded' => $decoded->all[5][0], 'once referred to' => $touched[5], 'deep' => bottom_of($deep),
        'circle' => $circle[0], 'new' => [uniqid()],
    ]),
    'read' => function () use ($holder, $byClosure, $queue, $fixed, $touched): int {
        $bytes = 0;
        foreach ([$GLOBALS['global'], Holder::$shared, RECORDS, $holder->own, $byClosure(), $queue[0],
                  $fixed, $touched] as $records) {
            foreach ($records as [$name, $details]) {
                $bytes += strlen(json_encode([$name => array_keys($details), ...$details]));
            }
        }
        $litter = new ArrayObject([$holder, $byClosure]);
        $litter[] = $litter;
        unset($litter);
        gc_collect_cycles();
        return $bytes;
    },
];
