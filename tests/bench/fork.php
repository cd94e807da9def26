<?php
// php fork.php MIB CHILDREN
//
// Builds the fragmented heap, and forks the children one after another. Each prints a line of JSON
// with what it cost to reach its first statement.

require __DIR__ . '/php_scripts/fragmented.php';

$items = fragmented_heap((int)$argv[1]);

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
