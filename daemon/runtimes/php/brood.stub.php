<?php

/*
 * The functions that brood gives a script, for editors and static analysers. The daemon does not
 * load this file.
 */

namespace Brood;

/** Marks a job's parameter that gets its argument as a stream to read, and not as a string. */
#[\Attribute(\Attribute::TARGET_PARAMETER)]
final class File
{
}

/** The value of a key in the script's section of the ini file, or $default. */
function setting(string $key, ?string $default = null): ?string
{
}

/**
 * The first row with this key, by column name; or null.
 *
 * @return array<string, string>|null
 * @throws \ValueError if there is no such table, or the key is malformed for it
 */
function row(string $table, string|int $key): ?array
{
}

/**
 * The rows with this key, or with no key all rows in file order.
 *
 * @return iterable<int, array<string, string>>
 * @throws \ValueError if there is no such table, or the key is malformed for it
 */
function rows(string $table, string|int|null $key = null): iterable
{
}

/** Reports how far the build has come. It is cheap enough for every row. */
function progress(int $done, int $total = 0): void
{
}

/**
 * Writes to the daemon's log.
 *
 * @param 'error'|'warning'|'info' $level
 */
function log(string $text, string $level = 'info'): void
{
}

/** Runs $hook in the master, when every section is built. */
function before_freeze(callable $hook): void
{
}

/** Runs $hook in each new worker, before its first job. */
function on_worker_start(callable $hook): void
{
}

/** Runs $hook in a worker that retires. */
function on_worker_exit(callable $hook): void
{
}
