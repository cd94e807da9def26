<?php
// Prints what phpredis makes of the daemon at the socket that it is given.
$client = new Redis();
$client->pconnect($argv[1]);

$pipeline = $client->pipeline();
for ($i = 0; $i < 20000; $i++) {
    $pipeline->rawCommand("double", $i);
}
$doubled = array_filter($pipeline->exec(), fn($reply, $i) => $reply === 2 * $i, ARRAY_FILTER_USE_BOTH);
$client->rawCommand("fail");

echo json_encode([
    "error" => rtrim($client->getLastError(), "\0"),
    "name" => $client->hGet("parts:1", "name"),
    "missing" => $client->hGet("parts:9", "name") ?: null,
    "row" => $client->hGetAll("parts:1"),
    "group" => $client->multi()->rawCommand("double", 1)->hGet("parts:2", "name")->exec(),
    "doubled" => count($doubled),
]);
