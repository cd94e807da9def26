"""Tables: their commands, the command-line client, and loading."""
import socket
import time
from subprocess import DEVNULL

from datasets import JSON_ROW, MILLION, NAME, pool, rows_file, table
from harness import BROOD
from measure import (BUILDING, MIB, RATE, RESP, ROUNDS, SECONDS, SHELL, Bench, Metric, benchmark,
                     scaled, timed)
from peer import Redis
from servers import PATIENCE, load, memory_of, rate, start_brood

MEMORY = Metric("Memory, MiB", "lower")


def brood_loads(kind, count):
    """A trial that runs from exec until ready, and counts the memory of all of the processes."""
    def trial():
        ini = table(count, kind) + pool(workers=2)
        words = ["r:{}50" if kind == "ranges.csv" else "t:{}", "name"]
        with Bench() as scope:
            notices = scope.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            notices.bind(str(scope.folder() / "notify"))
            notices.settimeout(PATIENCE)
            start = time.perf_counter()
            daemon = start_brood(scope, ini, wait=False,
                                 env={"NOTIFY_SOCKET": notices.getsockname()})
            while b"READY=1" not in notices.recv(4096):
                pass
            seconds = time.perf_counter() - start
            memory = daemon.status()["master"]["shared_bytes"] + sum(
                memory_of(pid, "RssAnon") for pid in daemon.processes())
            load(daemon.socket, "HGET", *words, keys=count, expect=NAME, jobs=1000)
        return {SECONDS: seconds, MEMORY: memory / MIB}
    return trial


def redis_loads(kind, count):
    def trial():
        with Bench() as scope:
            redis = Redis(scope)
            seconds = redis.pipe(kind, count)
            return {SECONDS: seconds, MEMORY: memory_of(redis.process.pid, "RssAnon") / MIB}
    return trial


def note_growth(bench, feature, usual, tenfold, ours="brood"):
    bench.growth(feature, usual, *(bench.median(metric, tenfold, ours)
                                   / bench.median(metric, usual, ours)
                                   for metric in (SECONDS, MEMORY)))


@benchmark
def commands(bench):
    """Table commands

    Random keys among a million rows of four columns, on 50 connections with a pipeline of 32.
    Redis holds the rows as JSON strings for `GET` and `MGET`, as hashes for the rest, and in a
    sorted set for ranges. Its `HGETALL` leaves the key column out, and its `MGET` of one key
    stands in for `ROWS`."""
    daemon = start_brood(bench, table(MILLION) + table(MILLION, "ranges.csv") + pool(workers=2))
    strings, hashes = (Redis(bench, kind, MILLION) for kind in ("strings", "hashes"))
    hashes.pipe("ranges", MILLION)

    def compare(case, redis, expect, ours, theirs=None):
        options = {"keys": MILLION, "expect": expect, "connections": 50, "pipeline": 32}
        bench.compare(case, {"brood": rate(daemon.socket, *ours.split(), **options),
                             "Redis": rate(redis.address, *(theirs or ours).split(), **options)})

    compare("`GET`", strings, JSON_ROW, "GET t:{}")
    compare("`GET` of a missing key", strings, "$-1", "GET t:x{}")
    compare("`MGET` of 10", strings, JSON_ROW, "MGET" + " t:{}" * 10)
    compare("`EXISTS`", strings, ":1", "EXISTS t:{}")
    compare("`HGET`", hashes, NAME, "HGET t:{} name")
    compare("`HMGET` of 2", hashes, NAME, "HMGET t:{} city name")
    compare("`HGETALL`", hashes, NAME, "HGETALL t:{}")
    compare("`ROWS`", strings, JSON_ROW, "ROWS t:{}", "MGET t:{}")
    compare("`HGET` in ranges", hashes, NAME, "HGET r:{}50 name",
            "ZRANGEBYSCORE r {}50 +inf LIMIT 0 1")
    bench.feature("Tables: lookup by range, pipelined", RESP, RATE, "`HGET` in ranges")


@benchmark
def lines(bench):
    """From the shell

    `brood call --lines` looks up 100,000 keys among a million, beside `redis-cli` reading the same
    commands. One lookup is a whole run of `brood call` or `redis-cli`."""
    daemon = start_brood(bench, table(MILLION) + pool(workers=2))
    redis = Redis(bench, "hashes", MILLION)
    keys = rows_file("keys", MILLION).read_text().split()[:MILLION // 10]
    folder, duration = bench.folder(), Metric("Milliseconds", "lower")

    def run(command, keys, line="{}"):
        source, answers = (folder / f"{len(keys)}.{len(line)}.{end}" for end in ("in", "out"))
        source.write_text("".join(line.format(key) + "\n" for key in keys))

        def trial():
            with open(source) as given, open(answers, "w") as output:
                seconds, _ = timed(command, stdin=given, stdout=output)
            assert answers.read_text().split() == list(map(NAME.format, keys))
            return {duration: 1000 * seconds}
        return trial

    call, cli = [BROOD, "call", "-s", daemon.socket], ["redis-cli", "-s", redis.address]
    job, many = ["HGET", f"t:{keys[0]}", "name"], "100,000 keys"
    bench.compare("One lookup", {"brood": run(call + job, keys[:1]),
                                 "redis-cli": run(cli + job, keys[:1])}, rounds=7 * ROUNDS)
    bench.compare(many, {"brood": run([*call, "--lines", "HGET", "t:{}", "name"], keys),
                         "redis-cli": run(cli, keys, "HGET t:{} name")})
    bench.feature("Tables: lookup by key", SHELL, duration, "One lookup")
    bench.feature("Shell: `--lines`", SHELL, duration, many)
    bench.target("`brood call --lines`, times faster than `redis-cli`",
                 bench.ratio(duration, many, "redis-cli", "brood"), at_least=20)


@benchmark
def formats(bench):
    """Loading each format

    brood is timed from exec until it reports that it is ready, and its memory is that of all of
    its processes. Redis is already running, and `redis-cli --pipe` sends it the same rows as
    commands that were encoded beforehand: into hashes, strings for JSON Lines, and a sorted set for
    ranges."""
    for name, kind, theirs in (("CSV", "csv", "hashes"), ("quoted CSV", "quoted.csv", "hashes"),
                               ("TSV", "tsv", "hashes"), ("JSON Lines", "jsonl", "strings"),
                               ("ranges", "ranges.csv", "ranges")):
        cases = {f"{count:,} rows, {name}": count for count in (scaled(50_000), scaled(500_000))}
        for case, count in cases.items():
            bench.compare(case, {"brood": brood_loads(kind, count),
                                 "Redis": redis_loads(theirs, count)})
        bench.feature(f"Tables: loading {name}", BUILDING, SECONDS, *cases)
        note_growth(bench, f"Tables: loading {name}", *cases)


@benchmark
def gzipped(bench):
    """Loading a gzipped table

    A CSV file is loaded beside the same file uncompressed, and beside `gzip -d` writing it to
    /dev/null."""
    cases = {"300,000 rows": 3 * MILLION // 10, "3 million rows": 3 * MILLION}
    for case, count in cases.items():
        packed = rows_file("csv.gz", count)
        bench.compare(case, {
            "brood, gzipped": brood_loads("csv.gz", count),
            "brood, plain": brood_loads("csv", count),
            "gzip -d": lambda: {SECONDS: timed(["gzip", "-dc", packed], stdout=DEVNULL)[0]}})
    feature = "Tables: loading gzipped CSV"
    bench.feature(feature, BUILDING, SECONDS, *cases, ours="brood, gzipped", peers=["gzip -d"])
    note_growth(bench, feature, *cases, ours="brood, gzipped")
    bench.target("Time over the longer of the other two",
                 min(bench.ratio(SECONDS, case, "brood, gzipped", other)
                     for other in ("brood, plain", "gzip -d")), at_most=1.2)


@benchmark
def large(bench):
    """Loading millions of rows

    The same, for 140 MB of CSV and for ten times as much."""
    usual, tenfold = "3 million rows", "30 million rows"
    bench.compare(usual, {"brood": brood_loads("csv", 3 * MILLION),
                          "Redis": redis_loads("hashes", 3 * MILLION)})
    bench.compare(tenfold, {"brood": brood_loads("csv", 30 * MILLION)}, rounds=1)
    bench.target(f"{usual}: times faster than Redis", bench.ratio(SECONDS, usual, "Redis", "brood"),
                 at_least=4)
    bench.target(f"{usual}: memory over Redis's", bench.ratio(MEMORY, usual, "brood", "Redis"),
                 at_most=0.5)
    note_growth(bench, "Tables: loading CSV", usual, tenfold)
