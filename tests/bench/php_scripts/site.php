<?php

// An application with no framework, which answers as sites/bare.py does.

$serve = function (): void {
    $query = $_SERVER['QUERY_STRING'];
    if ($_SERVER['REQUEST_METHOD'] === 'POST') {
        $input = fopen('php://input', 'r');
        for ($size = 0; ($block = fread($input, 64 << 10)) !== '';) {
            $size += strlen($block);
        }
        $body = "read $size";
    } elseif (str_starts_with($_SERVER['REQUEST_URI'], '/bytes')) {
        $body = str_repeat('x', max(0, $query - 7)) . 'the end';
    } else {
        $body = "Hello, $query";
    }
    header('Content-Length: ' . strlen($body));
    echo $body;
};
return PHP_SAPI === 'brood' ? $serve : $serve();
