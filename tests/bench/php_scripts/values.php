<?php

// The jobs of sites/json_jobs.py. Under php-fpm, the query names one, and the body has its
// arguments. php-fpm keeps nothing between requests, so each reply is made anew, and cheaply.

const LINE = "The café on the corner opens at seven, and its sign says \"no dogs\" in red.\n";
const RECORD = ['id' => 1234, 'name' => 'value-1234', 'score' => 154.25, 'tags' => ['a', 'b']];

$jobs = [
    'greet' => fn(string $name): string => "Hello, $name",
    'length' => fn(string $text): int => strlen($text) - substr_count($text, 'é'),
    'count' => fn(array $records): int => count($records),
    'total' => fn(int ...$numbers): int => array_sum($numbers),
    'records' => fn(int $count): array => [...array_fill(0, $count, RECORD), 'end'],
    'floats' => fn(int $count): array => [...range(1 / 7, $count + 1, 1.0), 'end'],
    'prose' => fn(int $lines): string => str_repeat(LINE, $lines) . 'end',
];
if (PHP_SAPI === 'brood') {
    return $jobs;
}
$arguments = json_decode(file_get_contents('php://input'), true);
echo json_encode($jobs[getenv('QUERY_STRING')](...$arguments), JSON_UNESCAPED_UNICODE) . "\n";
