"""The features that no other suite times, and the interfaces through which none does."""
from collections.abc import Callable
from pathlib import Path

import interfaces
import phps
from bench_jobs import PIPELINED, SHAPES, gets
from datasets import FEW_KEYS, NAME, c_jobs, headers, lua_jobs, pool, rows_file, table
from harness import BROOD, Daemon, wait_for
from interfaces import FIRST_KEY, PHP_SCRIPTS, VALUES, Job, pools
from measure import (HTTP, MIB, OUTPUT, RATE, RESP, ROUNDS, SHELL, Bench, Metric, benchmark, scaled,
                     timed)
from peer import PhpFpm, Redis, Uwsgi
from servers import LOAD_SECONDS, load_command, rate, start_brood
from sites.bare import END
from web_servers import ENVIRONMENT, Server, Setting

COMMAND = Metric("Milliseconds for a whole command", "lower")
BARE = "bare client"
BRIEF = {"seconds": LOAD_SECONDS * 0.3}
FEW = {"connections": 4, **BRIEF}

Trial = Callable[[], dict[Metric, float]]
Asking = tuple[list[object], dict[str, object]]  # the words and options of the load client


def jobs_a_second(job: Job, daemon: Daemon, interface: str, **options: object) -> Trial:
    return lambda: {RATE: job.load(daemon, interface, **options)["rate"]}


def whole_command(*command: object) -> Trial:
    return lambda: {COMMAND: 1000 * timed(command)[0]}


def compare_commands(bench: Bench, case: str, job: Job, daemon: Daemon,
                     peers: dict[str, Trial]) -> None:
    bench.compare(case, {"brood": lambda: {COMMAND: 1000 * job.from_shell(daemon)}, **peers},
                  rounds=5 * ROUNDS)


def start_fpm(bench: Bench) -> Path:
    return bench.enter_context(phps.php_fpm(
        bench.folder(), 4, "-dopcache.validate_timestamps=0", "-dopcache.file_update_protection=0"))


@benchmark
def lookups(bench: Bench) -> None:
    """Small jobs through each interface

    Each job returns one short string for a random key among 1,000, with no pipelining. The
    composite key has two columns. brood and Redis have 50 connections, and Redis runs `HGET`,
    `ZRANGEBYSCORE` or `FCALL`. uWSGI looks the key up in Lua, and it and php-fpm have 4 workers and
    4 connections. A command is a whole run of `brood call` or `redis-cli`."""
    both, keys = bench.folder() / "both.csv", rows_file("keys", FEW_KEYS).read_text().split()
    both.write_text("region,id,name\n" + "".join(f"west,{key},value-{key}\n" for key in keys))
    daemon = start_brood(bench, table(FEW_KEYS) + table(FEW_KEYS, "ranges.csv") + c_jobs()
                         + f"[table:both]\nfile = {both}\nkey = region, id\n"
                         + lua_jobs("lookup.lua", keys=FEW_KEYS) + pools(2)
                         + interfaces.php_section("values.php"))
    python = start_brood(bench, interfaces.python_section() + pools(2), env=ENVIRONMENT)
    redis, uwsgi, fpm = Redis(bench, "hashes", FEW_KEYS), Uwsgi(bench, 4), PhpFpm(bench, 4)
    redis.pipe("ranges", FEW_KEYS)
    redis.load_functions()
    hget, fcall = ["HGET", "t:{}", "name"], ["FCALL", "lookup", "0", "{}"]
    options = {"keys": FEW_KEYS, "connections": 50, **BRIEF}
    # The interfaces are those that the other suites leave out.
    for case, served, ours, theirs, chosen in (
        ("Tables: lookup by key", daemon, hget, hget, [HTTP]),
        ("Tables: lookup by range", daemon, ["HGET", "r:{}50", "name"],
         "ZRANGEBYSCORE r {}50 +inf LIMIT 0 1".split(), interfaces.ALL),
        ("Tables: lookup by composite key", daemon, ["HGET", "both:west:{}", "name"], hget,
         interfaces.ALL),
        ("Jobs: C", daemon, ["c.name", "{}"], hget, [HTTP, SHELL]),
        ("Jobs: Lua", daemon, ["lua.lookup", "{}"], fcall, [HTTP, SHELL]),
        ("Jobs: Python", python, ["greet", "{}"], fcall, [SHELL]),
        ("Jobs: PHP", daemon, ["greet", "{}"], fcall, interfaces.ALL),
    ):
        job = Job(bench, ours[0], ours[1:], "{}", '"')
        peers = {RESP: {"Redis": rate(redis.address, *theirs, expect=NAME, **options)},
                 HTTP: {"php-fpm": fpm.lookups(**FEW)} if "PHP" in case
                 else {"uWSGI": uwsgi.lookups(**FEW)}}
        for interface in filter(peers.get, chosen):
            row = f"{case}, {interface}"
            bench.compare(row, {"brood": jobs_a_second(job, served, interface, **options),
                                **peers[interface]}, rounds=ROUNDS + 2)
            bench.feature(case, interface, RATE, row)
        if SHELL in chosen:
            compare_commands(bench, case, job, served, {"redis-cli": whole_command(
                "redis-cli", "-e", "-s", redis.address,
                *(word.replace("{}", FIRST_KEY) for word in theirs))})
            bench.feature(case, SHELL, COMMAND, case)


@benchmark
def echoes(bench: Bench) -> None:
    """Echoes and programs outside RESP

    A C job returns its argument, which is a JSON string over HTTP, on 4 connections. uWSGI and
    Redis return the bytes as they came. The program is `echo`, two at a time, and the command line
    sends 500 such jobs with `--lines`."""
    daemon = start_brood(bench, c_jobs() + "[program:say]\ncommand = /bin/echo end\n" + pools(2))
    uwsgi, redis = Uwsgi(bench, 4), Redis(bench)
    sizes = {"4 KiB": 4096, "1 MiB": MIB}
    for case, size in sizes.items():
        text = "end".rjust(size, "x")
        job = Job(bench, "c.echo", [text], "end", '"')
        bench.compare(case, {
            "brood": jobs_a_second(job, daemon, HTTP, **FEW),
            "uWSGI": rate(uwsgi.address, "/", *job.words, protocol="http", expect="end", **FEW)})

        def redis_cli() -> dict[Metric, float]:
            with open(job.folder / "argument") as given:
                seconds, output = timed(["redis-cli", "-s", redis.address, "-x", "ECHO"],
                                        stdin=given, text=False)
            assert output.endswith(b"end\n")
            return {COMMAND: 1000 * seconds}

        compare_commands(bench, case, job, daemon, {"redis-cli": redis_cli})
    bench.feature(interfaces.ECHO, HTTP, RATE, *sizes)
    bench.feature(interfaces.ECHO, SHELL, COMMAND, *sizes)

    def by_lines(*command: object) -> dict[Metric, float]:
        count = scaled(500)
        seconds, output = timed(command, input="x\n" * count)
        assert output.count("end") == count
        return {RATE: count / seconds}

    bench.compare("A program", {
        "brood": jobs_a_second(Job(bench, "say", [], "end", '\\n"'), daemon, HTTP, **FEW),
        "`--lines`": lambda: by_lines(BROOD, "call", "-s", daemon.socket, "--lines", "say"),
        "xargs": lambda: by_lines("xargs", "-P2", "-n1", "/bin/echo", "end")})
    for interface, ours in {HTTP: "brood", SHELL: "`--lines`"}.items():
        bench.feature("Jobs: a program", interface, RATE, "A program", ours=ours, peers=["xargs"])


def compare_values(bench: Bench, language: str, daemon: Daemon, peer: str,
                   asking: Callable[[Job], Asking]) -> None:
    large = []
    for value in VALUES:
        cases = {f"{value.name}: {size:,} {value.unit}": size for size in value.sizes}
        for case, size in cases.items():
            job = value.job(bench, size)
            words, options = asking(job)
            bench.compare(case, {HTTP: jobs_a_second(job, daemon, HTTP, **FEW),
                                 RESP: jobs_a_second(job, daemon, RESP, **FEW),
                                 peer: rate(*words, **options, **FEW)})
            compare_commands(bench, case, job, daemon,
                             {BARE: whole_command(*load_command(*words, **options, jobs=1))})
        feature = f"{language}: {value.name}"
        for interface in RESP, HTTP:
            bench.feature(feature, interface, RATE, *cases, ours=interface, peers=[peer])
        bench.feature(feature, SHELL, COMMAND, *cases)
        large += [(bench.ratio(RATE, case, interface, peer), f"{case}, {interface}")
                  for interface in (RESP, HTTP)]
    ratio, case = min(large)
    bench.target(f"Worst rate on a large value over {peer}'s ({case})", ratio, at_least=0.9)


@benchmark
def python(bench: Bench) -> None:
    """Python's arguments and replies

    Each function takes or returns a small or a large value, on Python 3.12 with 4 connections.
    uWSGI has 4 workers, and calls the same functions between `json.loads` and `json.dumps`. The
    bare client is one run of the load client, which asks the peer once and prints no reply."""
    daemon = start_brood(bench, interfaces.python_section() + pools(2), env=ENVIRONMENT)
    uwsgi = Server(bench, Setting("uWSGI", 4, 4))
    compare_values(bench, "Python", daemon, "uWSGI", lambda job: job.over_http(uwsgi.address))


@benchmark
def php(bench: Bench) -> None:
    """PHP's arguments and replies

    The same values go to and from PHP 8.2. php-fpm has 4 workers and OPcache, and calls the same
    functions between `json_decode` and `json_encode`."""
    daemon = start_brood(bench, interfaces.php_section("values.php") + pools(2))
    fpm = start_fpm(bench)
    compare_values(bench, "PHP", daemon, "php-fpm",
                   lambda job: job.over_fastcgi(fpm, PHP_SCRIPTS / "values.php"))


@benchmark
def php_site(bench: Bench) -> None:
    """A bare PHP application

    Both servers have 4 connections and 4 workers, which they reuse. php-fpm is spoken to directly,
    with no web server in front to parse the headers or to hold the bodies."""
    daemon, fpm = start_brood(bench, interfaces.php_site(4)), start_fpm(bench)

    def compare(case: str, target: str, expect: str, body: str = "", lines: list[str] = [],
                **options: object) -> str:
        parameters = [part for name, value in (line.split(": ") for line in lines)
                      for part in ("HTTP_" + name.upper().replace("-", "_"), value)]
        options = {"expect": expect, **options, **FEW}
        bench.compare(case, {
            "brood": rate(daemon.socket, target, body, *lines, protocol="http", **options),
            "php-fpm": rate(fpm, PHP_SCRIPTS / "site.php", target.partition("?")[2], body,
                            "REQUEST_URI", target, *parameters, protocol="fastcgi", **options)})
        return case

    sizes = {"10 KB": 10 ** 4, "1 MB": 10 ** 6}
    for feature, cases in {
        "20 / 90 headers": [compare(f"{count} headers", "/?key", "Hello, key", lines=headers(count))
                            for count in (20, 90)],
        "an upload of 10 KB / 1 MB": [
            compare(f"An upload of {name}", "/upload", f"read {size}", "{payload}", payload=size)
            for name, size in sizes.items()],
        "a response of 10 KB / 1 MB": [
            compare(f"A response of {name}", f"/bytes?{size}", END.decode())
            for name, size in sizes.items()],
    }.items():
        bench.feature(f"PHP site: {feature}", HTTP, RATE, *cases)


@benchmark
def status(bench: Bench) -> None:
    """Status and metrics with many workers

    One connection asks for `/metrics`, and the command is `brood status --json`. php-fpm gives its
    full status page as JSON, which has no latencies and no size of each process, and the bare
    client asks for that."""
    cases = {f"{count} workers": count for count in (4, 200)}
    for case, count in cases.items():
        with Bench() as scope:
            daemon, fpm = interfaces.start_observed(scope, count), PhpFpm(scope, count)
            children = Path(f"/proc/{fpm.process.pid}/task/{fpm.process.pid}/children")
            wait_for(lambda: len(children.read_text().split()) == count, "php-fpm's workers")
            words = fpm.address, "/status", "full&json", "", "SCRIPT_NAME", "/status"
            options = {"protocol": "fastcgi", "expect": "]}", **BRIEF}
            bench.compare(case, {
                "brood": rate(daemon.folder / "metrics.sock", "/metrics", protocol="http", **BRIEF),
                "php-fpm": rate(*words, **options)})
            bench.compare(case, {
                "brood": whole_command(BROOD, "status", "-c", daemon.ini, "--json"),
                BARE: whole_command(*load_command(*words, **options, jobs=1))},
                rounds=5 * ROUNDS)
    bench.feature(interfaces.STATUS, HTTP, RATE, *cases)
    bench.feature(interfaces.STATUS, SHELL, COMMAND, *cases)


@benchmark
def counting(bench: Bench) -> None:
    """The cost of the figures by job

    A small program runs the broker's own code for finding a job's row and counting in it, among 255
    names and with varying latencies. The baseline is the time from one pipelined `GET` to the next,
    which is the least that the broker spends on any job."""
    cost, case = Metric("Nanoseconds a job"), PIPELINED
    daemon = start_brood(bench, table(FEW_KEYS) + pool(workers=2))
    serve = gets(daemon.socket, FEW_KEYS, **SHAPES[PIPELINED])
    bench.compare(case, {"Counting": lambda: {cost: float(timed([OUTPUT / "counting"])[1])},
                         "The whole job": lambda: {cost: 1e9 / serve()[RATE]}})
    bench.target("The figures by job, in % of a pipelined job",
                 100 * bench.ratio(cost, case, "Counting", "The whole job"), at_most=3)
