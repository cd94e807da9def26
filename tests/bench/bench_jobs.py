"""Jobs a second, through each kind of job and beside each peer."""
import subprocess
import time

from datasets import FEW_KEYS, JSON_ROW, MILLION, NAME, c_jobs, lua_jobs, pool, table
from measure import MIB, OUTPUT, RATE, RESP, ROUNDS, Metric, benchmark, scaled, timed
from peer import Gearman, Gunicorn, PhpFpm, Redis, Uwsgi
from servers import LOAD_SECONDS, load, memory_of, rate, spawn, start_brood, start_load

TWO_WORKERS = pool(workers=2)
MANY, PIPELINED = "50 connections", "50 connections, pipeline of 32"
SHAPES = {MANY: {"connections": 50}, PIPELINED: {"connections": 50, "pipeline": 32}}
# Unpipelined rates swing by a fifth with where the scheduler puts each process, which many
# brief samples even out better than a few long ones.
MANY_ROUNDS = 5 * ROUNDS


def gets(address, keys, **options):
    return rate(address, "GET", "t:{}", keys=keys, expect=JSON_ROW, **options)


@benchmark
def peers(bench):
    """One lookup, beside the peers

    A random key among 1,000, with no pipelining. brood and Redis answer `GET` with the same JSON
    row, and the others return one short string. A connection to uWSGI (Lua) or php-fpm keeps its
    worker, so they get a worker for each. gearmand has up to 4 workers in C, and gunicorn up to
    4 sync workers. The targets take each peer at its best number of connections."""
    daemon = start_brood(bench, table(FEW_KEYS) + TWO_WORKERS)
    redis = Redis(bench, "strings", FEW_KEYS)
    cases = {"1 connection": 1, "4 connections": 4, MANY: 50}
    for case, count in cases.items():
        few = min(count, 4)
        prefork = {"uWSGI": Uwsgi(bench, count), "php-fpm": PhpFpm(bench, count),
                   "gearmand": Gearman(bench, few), "gunicorn": Gunicorn(bench, few)}
        options = {"connections": count, "seconds": LOAD_SECONDS / 2}
        bench.compare(case, {
            "brood": gets(daemon.socket, FEW_KEYS, **options),
            "Redis": gets(redis.address, FEW_KEYS, **options),
            **{name: peer.lookups(**options) for name, peer in prefork.items()}},
            rounds=MANY_ROUNDS)

    best, name = max((bench.median(RATE, case, name), name) for case in cases for name in prefork)
    bench.target(f"50 connections: rate over the best prefork peer's ({name})",
                 bench.median(RATE, MANY, "brood") / best, at_least=3)
    for case in "4 connections", MANY:
        bench.target(f"{case}: rate over Redis's", bench.ratio(RATE, case, "brood", "Redis"),
                     at_least=0.9)
    bench.target("1 connection: rate over php-fpm's",
                 bench.ratio(RATE, "1 connection", "brood", "php-fpm"), at_least=1)


@benchmark
def connections(bench):
    """Connections, pipelines and protocols

    `GET` of a random key among a million."""
    daemon = start_brood(bench, table(MILLION) + TWO_WORKERS)
    servers = {"brood": daemon.socket, "Redis": Redis(bench, "strings", MILLION).address}
    for case, options in {
        "1 connection": {},
        "10 connections": {"connections": 10},
        MANY: SHAPES[MANY],
        "1,000 connections": {"connections": 1000},
        "1 connection, pipeline of 1,000": {"pipeline": 1000},
        "50 connections, pipeline of 4": {"connections": 50, "pipeline": 4},
        PIPELINED: SHAPES[PIPELINED],
        f"{PIPELINED}, RESP3": {**SHAPES[PIPELINED], "protocol": "resp3"},
    }.items():
        bench.compare(case, {name: gets(address, MILLION, **options)
                             for name, address in servers.items()})
    bench.feature("Tables: lookup by key", RESP, RATE, MANY)
    bench.feature("Tables: lookup by key, pipelined", RESP, RATE, PIPELINED)
    for case, factor in {MANY: 0.9, PIPELINED: 1}.items():
        bench.target(f"{case}: rate over Redis's", bench.ratio(RATE, case, "brood", "Redis"),
                     at_least=factor)


@benchmark
def lua(bench):
    """Lua jobs

    One job looks a key up in a Lua table of 1,000. The other reads a cell of one of 100,000 rows,
    by `brood.row` or `redis.call`. Redis runs both by `FCALL`. uWSGI is at its best, with 4 workers
    and 4 connections."""
    rows = scaled(100_000)
    daemon = start_brood(bench, table(rows) + lua_jobs("lookup.lua", keys=FEW_KEYS) + TWO_WORKERS)
    redis = Redis(bench, "hashes", rows)
    redis.load_functions()
    uwsgi = Uwsgi(bench, 4).lookups(connections=4)
    for job, keys, ours, theirs in (("Lua table", FEW_KEYS, "lua.lookup", ["lookup", 0, "{}"]),
                                    ("Row", rows, "lua.name", ["name", 1, "t:{}"])):
        for shape, options in SHAPES.items():
            case, options = f"{job}, {shape}", {"keys": keys, "expect": NAME, **options}
            bench.compare(case, {"brood": rate(daemon.socket, ours, "{}", **options),
                                 "Redis": rate(redis.address, "FCALL", *theirs, **options),
                                 **({"uWSGI": uwsgi} if case == f"Lua table, {MANY}" else {})},
                          rounds=MANY_ROUNDS if case == f"Lua table, {MANY}" else ROUNDS)
        bench.target(f"{job}, pipelined: rate over Redis `FCALL`'s",
                     bench.ratio(RATE, f"{job}, {PIPELINED}", "brood", "Redis"), at_least=2)
    bench.feature("Jobs: Lua", RESP, RATE, f"Lua table, {MANY}")
    bench.feature("Jobs: Lua, pipelined", RESP, RATE, f"Lua table, {PIPELINED}")
    bench.target("Lua table, not pipelined: rate over uWSGI's",
                 bench.ratio(RATE, f"Lua table, {MANY}", "brood", "uWSGI"), at_least=3)


@benchmark
def lua_memory(bench):
    """Lua garbage beside a large dataset

    100,000 jobs read a 1 GiB Lua dataset of short strings, and each makes strings that are new."""
    mib, sizes = scaled(1024), Metric("MiB")
    daemon = start_brood(bench, lua_jobs("strings.lua", mib=mib) + TWO_WORKERS)
    before = {worker["pid"] for worker in daemon.workers()}
    figures = load(daemon.socket, "describe", "{}", keys=9 * 10 ** 7, expect="/{}",
                   jobs=scaled(100_000), connections=10, pipeline=10)
    after = {worker["pid"] for worker in daemon.workers()}
    largest = max(memory_of(pid, "RssAnon") + memory_of(pid, "VmSwap") for pid in after) / MIB
    for column, value in {"Shared": daemon.status()["master"]["shared_bytes"] / MIB,
                          "Private, in the largest worker": largest}.items():
        bench.record(f"After {figures['jobs']:,} jobs in {figures['seconds']:.2f} s", column,
                     {sizes: value})
    bench.target("Workers replaced", len(before - after), at_most=0)
    bench.target("A worker's private memory, in % of the dataset", 100 * largest / mib, at_most=5)


@benchmark
def policies(bench):
    """C jobs under each policy

    A module reads a cell of one of 100,000 rows, in workers that have already started. Redis does
    the same by `HGET`."""
    rows = scaled(100_000)
    pools = {"lazy": {}, "eager": {"rekey": "eager"}, "opt-out": {"rekey": "opt-out"},
             "sandbox": {"sandbox": "yes"}}
    daemon = start_brood(bench, table(rows) + c_jobs() + "".join(
        pool(name, workers=2, **values) for name, values in pools.items()))
    redis = Redis(bench, "hashes", rows)
    for case, shape in SHAPES.items():
        options = {"keys": rows, "expect": NAME, **shape}
        bench.compare(case, {
            **{name: rate(daemon.folder / f"{name}.sock", "c.name", "{}", **options)
               for name in pools},
            "Redis": rate(redis.address, "HGET", "t:{}", "name", **options)})
    for name, case in {"Jobs: C": MANY, "Jobs: C, pipelined": PIPELINED}.items():
        bench.feature(name, RESP, RATE, case, ours="lazy", peers=["Redis"])


@benchmark
def payloads(bench):
    """Payloads

    Each job returns its argument, on 4 connections. The program is `cat`, and Redis runs `ECHO`."""
    daemon = start_brood(bench, c_jobs() + lua_jobs("lookup.lua", keys=1) + TWO_WORKERS
                         + "[program:cat]\ncommand = /bin/cat\n")
    servers = {"brood, C": (daemon.socket, "c.echo", "resp2"),
               "brood, Lua": (daemon.socket, "lua.echo", "resp2"),
               "brood, program": (daemon.socket, "cat", "resp2"),
               "Redis": (Redis(bench).address, "ECHO", "resp2"),
               "uWSGI": (Uwsgi(bench, 4).address, "/", "http")}
    large = {"64 KiB": MIB // 16, "256 KiB": MIB // 4, "1 MiB": MIB, "4 MiB": 4 * MIB,
             "16 MiB": 16 * MIB}
    for case, size in {"16 B": 16, "4 KiB": 4096, **large}.items():
        bench.compare(case, {
            name: rate(address, job, "{payload}", protocol=protocol, payload=size, connections=4,
                       expect="{payload}", seconds=LOAD_SECONDS * 0.6)
            for name, (address, job, protocol) in servers.items()})
    bench.feature("Jobs: an echo of 4 KiB / 1 MiB", RESP, RATE, "4 KiB", "1 MiB", ours="brood, C",
                  peers=["Redis", "uWSGI"])
    for case in large:
        bench.target(f"{case}: rate of the C job over the better peer's",
                     min(bench.ratio(RATE, case, "brood, C", peer) for peer in ("Redis", "uWSGI")),
                     at_least=0.9)


@benchmark
def cpu(bench):
    """CPU-bound jobs

    Two workers run jobs of 1 ms, beside two processes that do the same work in a bare loop."""
    loop = OUTPUT / "bare_loop"
    steps = round(100 * float(timed([loop, 100_000, 0.1])[1]))

    def bare_loops():
        loops = [spawn(bench, [loop, steps, LOAD_SECONDS], stdout=subprocess.PIPE) for _ in "12"]
        return {RATE: sum(float(process.communicate()[0]) for process in loops)}

    daemon = start_brood(bench, c_jobs() + TWO_WORKERS)
    for case, count in {"4 connections": 4, MANY: 50}.items():
        bench.compare(case, {
            "brood": rate(daemon.socket, "spin", steps, connections=count, expect="+OK"),
            "Bare loops": bare_loops})
        bench.target(f"{case}: rate over the bare loops'",
                     bench.ratio(RATE, case, "brood", "Bare loops"), at_least=0.9)


@benchmark
def mixed(bench):
    """Quick jobs among slow ones

    20 connections send lookups while one more sends jobs that sleep for 10 ms (`DEBUG SLEEP` in
    Redis). For the target, a lookup follows at once on a job of 50 ms from another connection, 40
    times, each after a run of quick jobs that invites batching."""
    daemon = start_brood(bench, table(FEW_KEYS) + c_jobs() + TWO_WORKERS)
    redis = Redis(bench, "strings", FEW_KEYS)
    median, tail = (Metric(f"{name} of the lookups, µs", "lower")
                    for name in ("Median latency", "99th percentile"))

    def lookups(address, *slow_job):
        def trial():
            _, slow = start_load(bench, address, *slow_job, seconds=LOAD_SECONDS * 1.1)
            quick = load(address, "GET", "t:{}", keys=FEW_KEYS, expect=JSON_ROW, connections=20)
            slow()
            return {RATE: quick["rate"], median: quick["p50_us"], tail: quick["p99_us"]}
        return trial

    bench.compare("Mixed", {"brood": lookups(daemon.socket, "sleep", 10),
                            "Redis": lookups(redis.address, "DEBUG", "SLEEP", 0.01)})

    slow, quick, waits = daemon.wire(), daemon.wire(), []
    for _ in range(40):
        slow.pipeline([("sleep", 0)] * 20 + [("EXISTS", "t:0")] * 500)
        slow.send("sleep", 50)
        start = time.perf_counter()
        assert quick.call("EXISTS", "t:0") == 0
        waits.append(time.perf_counter() - start)
        assert slow.read() == "OK"
    bench.target("Longest wait of a quick job just after a slow one, ms", 1000 * max(waits),
                 at_most=20)
