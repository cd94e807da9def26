<?php
// php fork.php MIB CHILDREN
//
// Builds the fragmented heap: an object, a short string and a two-element array for each item, up
// to MIB on PHP's own allocator, of which a random 30% are then freed. Then it forks the children
// one after another. Each prints a line of JSON with what it cost to reach its first statement.

// memory_get_usage() counts nothing under USE_ZEND_ALLOC=0, so the size is fixed as a number of
// items: an object (80 bytes), a string (40), an array (216), a place in the list (16), and the
// allocator's slack.
const ITEM_BYTES = 366;

final class Item
{
    public function __construct(public string $name, public array $pair)
    {
    }
}

ini_set('memory_limit', '-1');
gc_disable();
mt_srand(1);

$count = intdiv((int)$argv[1] << 20, ITEM_BYTES);
$items = new SplFixedArray($count);
for ($i = 0; $i < $count; $i++) {
    $items[$i] = new Item("item-$i", [$i, $i + 1]);
}
for ($i = 0; $i < $count; $i++) {
    if (mt_rand(0, 9) < 3) {
        $items[$i] = null;
    }
}

for ($child = 0; $child < (int)$argv[2]; $child++) {
    $before = hrtime(true);
    $pid = pcntl_fork();
    if ($pid === 0) {
        $start = hrtime(true) - $before;
        $faults = getrusage()['ru_minflt'];
        preg_match('/Private_Dirty:\s*(\d+)/', file_get_contents('/proc/self/smaps_rollup'), $kib);
        echo json_encode([
            'start_us' => $start / 1000,
            'faults' => $faults,
            'private_bytes' => $kib[1] * 1024,
            'heap_bytes' => memory_get_usage(true),
        ]), "\n";
        // An orderly exit would free every item.
        posix_kill(getmypid(), SIGKILL);
    }
    if ($pid < 0 || pcntl_waitpid($pid, $status) < 0 || pcntl_wtermsig($status) !== SIGKILL) {
        fwrite(STDERR, "a child failed\n");
        exit(1);
    }
}
