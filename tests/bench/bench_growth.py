"""Time and memory at a large input and at ten times as much."""
import functools
import itertools
import time

import interfaces
from datasets import FEW_KEYS, NAME, c_jobs, headers, lua_jobs, pool, rows_file, table
from harness import BROOD, encode
from interfaces import Job
from measure import MIB, OUTPUT, ROUNDS, Bench, Metric, benchmark, scaled, timed
from servers import load, memory_of, start_brood
from sites.bare import END
from web_servers import ENVIRONMENT, Server, Setting

TIME, MEMORY = Metric("Milliseconds"), Metric("MiB")
REPEATS = 9


def grow(bench, feature, case, size, prepare, rounds=ROUNDS):
    """prepare(size) gives a trial that returns seconds and bytes."""
    def in_units(trial):
        def figures():
            seconds, memory = trial()
            return {TIME: 1000 * seconds, MEMORY: memory / MIB}
        return figures

    case, size = case.format(f"{size:,}"), max(1, scaled(size))
    bench.compare(case, {"That size": in_units(prepare(size)),
                         "Ten times": in_units(prepare(10 * size))}, rounds)
    bench.growth(feature, case, *(bench.ratio(metric, case, "Ten times", "That size")
                                  for metric in (TIME, MEMORY)))


def peaks(daemon):
    return sum(memory_of(pid, "VmHWM") for pid in daemon.processes())


def on_new_daemon(start, work):
    """A trial of work(start(scope)), which returns seconds. Its memory is what that adds to the
    peaks of the daemon's processes, and at least 1 MiB, below which there is only noise."""
    def trial():
        with Bench() as scope:
            daemon = start(scope)
            before = peaks(daemon)
            return work(daemon), max(MIB, peaks(daemon) - before)
    return trial


def median_seconds(address, *words, **options):
    return load(address, *words, jobs=REPEATS, **options)["p50_us"] / 1e6


def exchange(request, reply, connections=1):
    """A trial that writes all of a request to a new daemon before it reads any of the reply."""
    def work(daemon):
        with Bench() as scope:
            start = time.perf_counter()
            wires = [daemon.wire() for _ in range(connections)]
            for wire in wires:
                scope.callback(wire.close)
                wire.socket.sendall(request)
            for wire in wires:
                assert wire.file.read(len(reply)) == reply
            return time.perf_counter() - start

    return on_new_daemon(
        lambda scope: start_brood(scope, table(FEW_KEYS) + c_jobs() + pool(workers=2)), work)


@benchmark
def requests(bench):
    """Growth with requests

    The client writes everything before it reads. Here and below, each size gets a new daemon, and
    memory is what the work adds to the peaks of its processes, counted as at least 1 MiB."""
    exists, pipelined = encode("EXISTS", "t:0"), "Tables: lookup by key, pipelined"
    for arguments in (
        (interfaces.ECHO, "An argument of {} bytes", 3_000_000, lambda size: exchange(
            encode("c.echo", b"x" * size), b"$%d\r\n%s\r\n" % (size, b"x" * size))),
        ("Tables: lookup by key", "{} arguments", 50_000, lambda size: exchange(
            encode("MGET", *["t:0"] * size), b"*%d\r\n" % size + b"$-1\r\n" * size)),
        (pipelined, "A pipeline of {}", 100_000,
         lambda size: exchange(exists * size, b":0\r\n" * size)),
        (pipelined, "A MULTI group of {}", 20_000, lambda size: exchange(
            encode("MULTI") + exists * size + encode("EXEC"),
            b"+OK\r\n" + b"+QUEUED\r\n" * size + b"*%d\r\n" % size + b":0\r\n" * size)),
        ("Tables: lookup by key", "{} connections", 1000,
         lambda size: exchange(exists, b":0\r\n", size)),
    ):
        grow(bench, *arguments)


def grow_job(bench, feature, case, size, section, make):
    """make(scope, size) gives the job. Each interface has a row."""
    def start(scope):
        return start_brood(scope, section + interfaces.pools(1), env=ENVIRONMENT)

    def prepare(size):
        job = job_of(size)
        return on_new_daemon(start, lambda daemon: job.seconds(daemon, interface, REPEATS))

    with Bench() as files:
        job_of = functools.cache(functools.partial(make, files))
        for interface in interfaces.ALL:
            grow(bench, feature, f"{case}, {interface}", size, prepare, rounds=1)


def grow_values(bench, language, section):
    for value in interfaces.VALUES:
        grow_job(bench, f"{language}: {value.name}", f"{value.name}: {{}} {value.unit}",
                 5 * value.sizes[1], section, value.job)


@benchmark
def python(bench):
    """Growth with Python's arguments and replies

    The jobs are those of `surface.python`. The time is the median of nine calls."""
    grow_values(bench, "Python", interfaces.python_section())


@benchmark
def php(bench):
    """Growth with PHP's arguments and replies

    The jobs are those of `surface.php`. The time is the median of nine calls."""
    grow_values(bench, "PHP", interfaces.php_section("values.php"))


@benchmark
def echoes(bench):
    """Growth with the arguments of other jobs

    Each job returns its argument. The time is the median of nine calls."""
    sections = c_jobs() + lua_jobs("lookup.lua", keys=1) + "[program:cat]\ncommand = /bin/cat\n"
    for kind, name in {"C": "c.echo", "Lua": "lua.echo", "a program": "cat"}.items():
        grow_job(bench, f"Jobs: {kind}", f"{{}} bytes to {kind}", 3_000_000, sections,
                 lambda scope, size: Job(scope, name, ["x" * size + "end"], "end", '"'))


@benchmark
def sites(bench):
    """Growth with the requests and responses of applications

    The applications are those of `http.bare` and `surface.php_site`. The time is the median of nine
    requests."""
    def wsgi(scope):
        return Server(scope, Setting("brood", 1, 1)).daemon

    def php_site(scope):
        return start_brood(scope, interfaces.php_site(1))

    def ask(start, *words, **options):
        return on_new_daemon(start, lambda daemon: median_seconds(
            daemon.pool()["listen"], *words, protocol="http", **options))

    for name, start, many, sizes in (("WSGI", wsgi, "20 / 90", "10 KB / 1 MB / 100 MB"),
                                     ("PHP site", php_site, "20 / 90", "10 KB / 1 MB")):
        grow(bench, f"{name}: {many} headers", f"{name}: {{}} headers", 9,
             lambda count: ask(start, "/?key", "", *headers(count), expect="Hello, key"))
        grow(bench, f"{name}: an upload of {sizes}", f"{name}: an upload of {{}} bytes", 5_000_000,
             lambda size: ask(start, "/upload", "{payload}", payload=size, expect=f"read {size}"))
        grow(bench, f"{name}: a response of {sizes}", f"{name}: a response of {{}} bytes",
             5_000_000, lambda size: ask(start, f"/bytes?{size}", expect=END.decode()))
    grow(bench, "WSGI: a streamed response", "WSGI: a response in {} pieces", 10_000,
         lambda count: ask(wsgi, f"/stream?{count}x100", expect=END.decode()))


@benchmark
def commands(bench):
    """Growth with the work of commands

    Memory is that of the command for `--lines` and `--files`, that of the new dataset for a reload,
    and what nine calls add to the daemon's for `status`."""
    daemon = start_brood(bench, table(FEW_KEYS) + f"[module:search]\npath = {OUTPUT}/search.so\n"
                         + pool(workers=2))
    folder, key = bench.folder(), rows_file("keys", FEW_KEYS).read_text().split()[0]
    (folder / "file").write_bytes(bytes(10_000))

    def call(line, answer, *words):
        def trial(count):
            seconds, output = timed(["time", "-f", "%M", "-o", folder / "peak", BROOD, "call", "-s",
                                     daemon.socket, *words], input=f"{line}\n" * count)
            assert output == f"{answer}\n" * count
            return seconds, 1024 * int((folder / "peak").read_text())
        return lambda count: lambda: trial(count)

    def reload(rows):
        served = start_brood(bench, table(rows) + pool(workers=2))
        return lambda: (timed([BROOD, "reload", "-c", served.ini])[0],
                        served.status()["master"]["shared_bytes"])

    def status(**counts):
        return on_new_daemon(
            lambda scope: interfaces.start_observed(scope, **counts),
            lambda observed: median_seconds(observed.folder / "metrics.sock", "/metrics",
                                            protocol="http"))

    grow(bench, "Shell: `--lines`", "{} lines", 100_000,
         call(key, NAME.format(key), "--lines", "HGET", "t:{}", "name"))
    grow(bench, "Shell: `--files`", "{} files", 1000, call(folder / "file", 0, "--files", "search"))
    grow(bench, "Service: reload", "A reload of {} rows", 100_000, reload)
    grow(bench, interfaces.STATUS, "Metrics of {} workers", 20, lambda size: status(workers=size))
    grow(bench, interfaces.STATUS, "Metrics of {} job names", 25, lambda size: status(names=size))


def colliding_keys(count):
    """Keys of one hash under h = 33 h + c, which PHP and many C libraries use."""
    return map("".join, itertools.islice(itertools.product(("Ez", "FY"), repeat=21), count))


@benchmark
def files(bench):
    """Growth with awkward files

    The time to build and freeze a table, and its shared memory."""
    def build(setting, lines):
        def prepare(size):
            path = bench.folder() / "table.csv"
            path.write_text("\n".join(lines(size)))

            def trial():
                with Bench() as scope:
                    daemon = start_brood(scope, f"[table:t]\nfile = {path}\n{setting}\n")
                    master = daemon.status()["master"]
                return master["build_seconds"] + master["freeze_seconds"], master["shared_bytes"]
            return trial
        return prepare

    def keyed(keys):
        return build("key = a", lambda size: ["a,b", *(f"{key},1" for key in keys(size))])

    for arguments in (
        ("{} keys that collide under a common hash", 100_000, keyed(colliding_keys)),
        ("{} keys alike but for the middle", 100_000, keyed(
            lambda size: (f"{'x' * 32}{n:07}{'x' * 32}" for n in range(size)))),
        ("{} rows of one key", 100_000, keyed(lambda size: ["same"] * size)),
        ("A cell of {} bytes", 5_000_000, build(
            "key = a", lambda size: ["a,b", '1,"' + 'ab\n""' * (size // 5) + '"'])),
        ("{} columns", 1000, build("key = c0", lambda size: [
            ",".join(f"c{n}" for n in range(size)), *(f"{n},1" + ",1" * (size - 2)
                                                      for n in range(100))])),
        ("{} ranges, each within the last", 100_000, build("range = a, b", lambda size: [
            "a,b", *(f"{n},{2 * size - n}" for n in range(size))])),
    ):
        grow(bench, "Tables: loading CSV", *arguments)
