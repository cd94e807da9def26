<?php

// The fragmented heap: an object, a short string and a two-element array for each item, up to a size
// on PHP's own allocator, of which a random 30% are then freed.

// That allocator is not always in use, so the size is fixed as a number of items: an object (80
// bytes), a string (40), an array (216), a place in the list (16), and the allocator's slack.
const ITEM_BYTES = 366;

final class Item
{
    public function __construct(public string $name, public array $pair)
    {
    }
}

function fragmented_heap(int $mib): SplFixedArray
{
    ini_set('memory_limit', '-1');
    gc_disable();
    mt_srand(1);

    $count = intdiv($mib << 20, ITEM_BYTES);
    $items = new SplFixedArray($count);
    for ($i = 0; $i < $count; $i++) {
        $items[$i] = new Item("item-$i", [$i, $i + 1]);
    }
    for ($i = 0; $i < $count; $i++) {
        if (mt_rand(0, 9) < 3) {
            $items[$i] = null;
        }
    }
    return $items;
}

if (PHP_SAPI === 'brood') {
    $items = fragmented_heap((int) Brood\setting('mib'));
    return ['item' => fn(int $number): string => $items[$number % count($items)]?->name ?? 'freed'];
}
