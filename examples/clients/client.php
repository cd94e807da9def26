<?php
// Sends one job with phpredis: client.php SOCKET JOB [ARG...]

try {
    $client = new Redis();
    // phpredis takes only an absolute path for a socket.
    $client->connect(realpath($argv[1]) ?: throw new RedisException("no socket at $argv[1]"));
    $client->setOption(Redis::OPT_MAX_RETRIES, 0);
    $client->setOption(Redis::OPT_READ_TIMEOUT, -1);
    $reply = $client->rawCommand(...array_slice($argv, 2));
    // An ERR reply and a null both come back as false. The other failures are thrown.
    if ($client->getLastError() !== null) {
        throw new RedisException($client->getLastError());
    }
    echo json_encode($reply === false ? null : $reply), "\n";
} catch (RedisException $error) {
    fwrite(STDERR, $error->getMessage() . "\n");
    exit(1);
}
