<?php
// php objects.php COUNT: replaces COUNT objects at random among a sixth as many. Each has a string
// and an array.
ini_set('memory_limit', '-1');
// The cycle collector would spend most of the run scanning the array, on any allocator.
gc_disable();
mt_srand(1);

$count = (int)$argv[1];
$places = intdiv($count, 6);
$objects = array_fill(0, $places, null);
$sum = 0;
for ($i = 0; $i < $count; $i++) {
    $object = new stdClass();
    $object->name = "item-$i";
    $object->pair = [$i, $i + 1];
    $place = mt_rand(0, $places - 1);
    $sum += $objects[$place]?->pair[1];
    $objects[$place] = $object;
}
echo $sum, "\n";
