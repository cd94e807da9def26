<?php

// Records in nested arrays, by key. Under brood, this is a script with jobs. Run as
// `php records.php RECORDS`, it is stock PHP: for each line of input it prints one figure. For "read"
// that is how much a child grows that reads everything, and for a number of seconds it is the jobs a
// second of two processes that fork for each job.

$count = (int) ($argv[1] ?? Brood\setting('records'));
ini_set('memory_limit', '-1');
$records = [];
for ($i = 0; $i < $count; $i++) {
    $records["user-$i"] = ['id' => $i, 'name' => "name of $i", 'score' => $i / 7,
                           'tags' => ['tag-' . $i % 1000, 'group-' . $i % 97]];
    $litter = new ArrayObject(["litter $i"]);
    $litter[] = $i % 50 ? null : $litter;
}

function read(int $first, int $end): int
{
    $bytes = 0;
    for ($i = $first; $i < $end; $i++) {
        $record = $GLOBALS['records']["user-$i"];
        $tags = $record['tags'];
        sort($tags);
        $bytes += strlen(json_encode([...$record, 'tags' => $tags, $record['name'] => 1]));
    }
    return $bytes;
}

function lookup(int $number): string
{
    static $runs = 0;
    return $GLOBALS['records']['user-' . $number % $GLOBALS['count']]['name'] . ', run ' . ++$runs;
}

if (PHP_SAPI === 'brood') {
    $size = memory_get_usage();
    $ended = hrtime(true) / 1e9;
    return ['read' => read(...), 'lookup' => lookup(...), 'size' => fn(): int => $size,
            'ended' => fn(): float => $ended];
}

/** Starts a child, and returns a function that waits for its answer. */
function in_child(callable $work): Closure
{
    [$ours, $theirs] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    if (($child = pcntl_fork()) === 0) {
        fwrite($theirs, $work() . "\n");
        // An orderly exit would free every record.
        posix_kill(getmypid(), SIGKILL);
    }
    return function () use ($ours, $child): string {
        $answer = fgets($ours);
        pcntl_waitpid($child, $status);
        return trim($answer);
    };
}

function growth(): int
{
    read(0, $GLOBALS['count']);
    preg_match('/Private_Dirty:\s*(\d+)/', file_get_contents('/proc/self/smaps_rollup'), $kib);
    return $kib[1] * 1024;
}

function fork_for_each_job(float $seconds): float
{
    for ($start = microtime(true), $jobs = 0; microtime(true) < $start + $seconds; $jobs++) {
        str_ends_with(in_child(fn() => lookup(random_int(0, 10 ** 7)))(), 'run 1') or exit(1);
    }
    return $jobs / (microtime(true) - $start);
}

while ($line = trim(fgets(STDIN))) {
    if ($line === 'read') {
        echo in_child(growth(...))(), "\n";
        continue;
    }
    $twin = in_child(fn() => fork_for_each_job((float) $line));
    echo fork_for_each_job((float) $line) + $twin(), "\n";
}
