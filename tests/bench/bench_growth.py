"""Time and memory at a large input and at ten times as much."""
import itertools
import time

from datasets import FEW_KEYS, c_jobs, pool, table
from harness import encode
from measure import MIB, Bench, Metric, benchmark, scaled
from servers import memory_of, start_brood

TIME, MEMORY = Metric("Milliseconds"), Metric("MiB")


def grow(bench, case, size, prepare):
    """prepare(size) gives a trial that returns seconds and bytes."""
    def in_units(trial):
        def figures():
            seconds, memory = trial()
            return {TIME: 1000 * seconds, MEMORY: memory / MIB}
        return figures

    case, size = case.format(f"{size:,}"), scaled(size)
    bench.compare(case, {"That size": in_units(prepare(size)),
                         "Ten times": in_units(prepare(10 * size))})
    return [(bench.ratio(metric, case, "Ten times", "That size"), case)
            for metric in (TIME, MEMORY)]


def hold_to_linear(bench, factors):
    for name, (factor, case) in zip(("time", "memory"), map(max, zip(*factors))):
        bench.linear(f"Worst growth in {name} ({case})", factor)


def exchange(request, reply, connections=1):
    """A trial that writes all of a request to a new daemon before it reads any of the reply."""
    def trial():
        with Bench() as scope:
            daemon = start_brood(scope, table(FEW_KEYS) + c_jobs() + pool(workers=2))
            start = time.perf_counter()
            wires = [daemon.wire() for _ in range(connections)]
            for wire in wires:
                scope.callback(wire.close)
                wire.socket.sendall(request)
            for wire in wires:
                assert wire.file.read(len(reply)) == reply
            seconds = time.perf_counter() - start
            return seconds, sum(memory_of(pid, "VmHWM") for pid in daemon.processes())
    return trial


@benchmark
def requests(bench):
    """Growth with requests

    The client writes everything before it reads. Memory is the sum of the peaks of the daemon's
    processes."""
    exists = encode("EXISTS", "t:0")
    hold_to_linear(bench, [grow(bench, *arguments) for arguments in (
        ("An argument of {} bytes", 3_000_000, lambda size: exchange(
            encode("c.echo", b"x" * size), b"$%d\r\n%s\r\n" % (size, b"x" * size))),
        ("{} arguments", 50_000, lambda size: exchange(
            encode("MGET", *["t:0"] * size), b"*%d\r\n" % size + b"$-1\r\n" * size)),
        ("A pipeline of {}", 100_000, lambda size: exchange(exists * size, b":0\r\n" * size)),
        ("A MULTI group of {}", 20_000, lambda size: exchange(
            encode("MULTI") + exists * size + encode("EXEC"),
            b"+OK\r\n" + b"+QUEUED\r\n" * size + b"*%d\r\n" % size + b":0\r\n" * size)),
        ("{} connections", 1000, lambda size: exchange(exists, b":0\r\n", size)))])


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

    hold_to_linear(bench, [grow(bench, *arguments) for arguments in (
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
            "a,b", *(f"{n},{2 * size - n}" for n in range(size))])))])
