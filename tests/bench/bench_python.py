"""Python jobs: the memory that workers share, and their speed beside stock Python and Redis."""
import os
import socket
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench_jobs import MANY, MANY_ROUNDS, PIPELINED, SHAPES, TWO_WORKERS, gets
from datasets import FEW_KEYS, MILLION, NAME, pool, settings
from endings import compare_with_script
from harness import ROOT, Daemon, Wire, wait_for
from measure import (MIB, OUTPUT, RATE, RESP, ROUNDS, SOURCES, Bench, Metric, benchmark, scaled,
                     timed)
from peer import Redis
from python import shapes
from servers import LOAD_SECONDS, load, memory_of, rate, spawn, start_brood, start_server

SCRIPTS = SOURCES / "python"
VERSIONS = (os.environ.get("PYTHONS") or "3.12 3.13 3.14 3.15").split()
USUAL = "3.13"
WITHOUT_PANDAS = ["3.15"]
DATASET_MIB = scaled(int(os.environ.get("DATASET_MIB") or 1024))
RECORDS = DATASET_MIB * shapes.SHAPES["Nested dicts"][1]
MILLISECONDS = Metric("Milliseconds", "lower")


def interpreter(version: str = USUAL) -> Path:
    folder = OUTPUT / "python" / version
    packages = ["networkx"] if version in WITHOUT_PANDAS else ["pandas", "networkx"]
    peers = "scikit-learn scipy gunicorn celery redis-py".split() if version == USUAL else []
    timed([ROOT / ".ci/conda", folder, f"python={version}", *packages, *peers])
    return folder / "bin/python"


def python_jobs(script: str, version: str = USUAL, **values: object) -> str:
    return "[python:jobs]\n" + settings(script=SCRIPTS / script, interpreter=interpreter(version),
                                        **values)


def start_stock(bench: Bench, version: str, script: str, *words: object) -> Callable[..., float]:
    """Runs a script outside brood. The function sends it a line, and returns its answer."""
    process = spawn(bench, [interpreter(version), "-B", SCRIPTS / script, *words], text=True,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(line: object) -> float:
        print(line, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return ask


def read_all(wire: Wire, count: int) -> None:
    for first in range(0, count, shapes.BATCH):
        end = min(first + shapes.BATCH, count)
        assert len(wire.call("read", first, end)) == end - first


def only_worker(daemon: Daemon) -> int:
    (worker,) = daemon.workers()
    return worker["pid"]


def read_shape(version: str, shape: str) -> list[float]:
    """MiB: the master's, the frozen heap's, and the worker's growth from reading and cycles."""
    with Bench() as scope:
        count = DATASET_MIB * shapes.SHAPES[shape][1]
        daemon = start_brood(scope, pool(workers=1) + python_jobs(
            "reading.py", version, shape=shape, records=count))
        wire, worker = daemon.wire(), only_worker(daemon)
        built, sizes = wire.call("size"), [memory_of(worker, "RssAnon")]
        read_all(wire, count)
        for jobs in MILLION // 10, MILLION - MILLION // 10:
            sizes.append(memory_of(worker, "RssAnon"))
            load(daemon.socket, "litter", "{}", expect="{}", jobs=jobs, pipeline=100)
        drift = memory_of(worker, "RssAnon") - sizes[2]
        assert only_worker(daemon) == worker
        frozen = daemon.status()["master"]["shared_bytes"]
    return [size / MIB for size in (built, frozen, sizes[1] - sizes[0], drift)]


@benchmark
def reading(bench: Bench) -> None:
    """Reading a whole dataset

    The build makes about 1 GiB and leaves garbage, cycles too. One worker reads every record, 1,000
    to a job, by hashing, sorting, `json.dumps`, `vars`, `copy` and `.loc`; the strings are its
    replies. It then runs a million jobs that each leave a cycle. The target takes the smaller of
    the dataset's two sizes."""
    size, shared, growth, drift = map(Metric, [
        "The master after the script, MiB", "Frozen heap, MiB",
        "The worker's growth from reading, MiB",
        "Its growth from the 100,000th to the millionth cycle, MiB"])
    for version in VERSIONS:
        interpreter(version)
        cases = [case for case in shapes.SHAPES
                 if "pandas" not in case or version not in WITHOUT_PANDAS]
        if len(cases) < len(shapes.SHAPES):
            bench.note(f"conda-forge has no pandas for Python {version}.")
        shares, drifts = {}, []
        # Nothing here is timed, so two daemons work at once.
        with ThreadPoolExecutor(2) as threads:
            for case, sizes in zip(cases, threads.map(partial(read_shape, version), cases)):
                bench.record(case, version, dict(zip((size, shared, growth, drift), sizes)))
                built, frozen, grown, drifted = sizes
                shares[case] = 100 * grown / min(built, frozen)
                drifts.append(drifted)
        worst = max(shares, key=shares.get)
        bench.target(f"{version}: worst growth ({worst}), in % of the dataset", shares[worst],
                     at_most=2)
        bench.target(f"{version}: worst growth over 900,000 cycles, MiB", max(drifts), at_most=1)


@benchmark
def ending(bench: Bench) -> None:
    """The end of a build

    The time runs from the end of the script until brood serves, on Python 3.13. It covers a
    collection of garbage, the search for open files and connections, the walk over every object,
    and the freeze. The baseline is the script itself. Each of the instances holds a time with a
    zone of its own, which is slow to walk."""
    for shape in "Nested dicts", "Instances":
        compare_with_script(
            bench, f"Python: the walk and the freeze, {shape.lower()}", shape.lower(),
            DATASET_MIB // 10 * shapes.SHAPES[shape][1],
            lambda count: python_jobs("reading.py", shape=shape, records=count))


def proportional(pids: list[int], fields: tuple[str, ...] = ("Pss",)) -> int:
    rollups = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids]
    return sum(1024 * int(rollup.split(f"\n{field}:")[1].split()[0])
               for rollup in rollups for field in fields)


@benchmark
def sharing(bench: Bench) -> None:
    """Eight workers, beside gunicorn

    The workers read all of the nested dicts, one after another, on Python 3.13. gunicorn has
    `--preload`, and `gc.freeze` as its manual advises. The figure is the proportional set size of
    all the server's processes. brood's frozen file counts in full, whether it is mapped or not."""
    total, workers = Metric("MiB in all", "lower"), 8

    def record(readers: int, server: str, size: int) -> None:
        bench.record(f"{readers} of {workers} have read it", server, {total: size / MIB})

    with Bench() as scope:
        names = ["main", *(f"pool{number}" for number in range(1, workers))]
        daemon = start_brood(scope, python_jobs("reading.py", shape="Nested dicts", records=RECORDS)
                             + "".join(pool(name, workers=1) for name in names))
        frozen = daemon.status()["master"]["shared_bytes"]
        for readers, name in enumerate([None, *names]):
            if name:
                read_all(daemon.wire(name), RECORDS)
            pids = daemon.processes()
            record(readers, "brood", proportional(pids, ("Pss_Anon", "Pss_File"))
                   + max(frozen, proportional(pids, ("Pss_Shmem",))))

    address = bench.folder() / "gunicorn.sock"
    master = start_server(
        bench, address, [interpreter(), "-B", "-m", "gunicorn", "--workers", workers, "--preload",
                         "--timeout", 0, "--bind", f"unix:{address}", "--pythonpath", SCRIPTS,
                         "site_of_records"], env={**os.environ, "RECORDS": str(RECORDS)}).pid
    children = Path(f"/proc/{master}/task/{master}/children")
    wait_for(lambda: len(children.read_text().split()) == workers, "gunicorn's workers")
    pids, served = [master, *map(int, children.read_text().split())], set()
    # A sync worker waits for the request of the connection that it has taken, so each takes one.
    clients = [bench.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(workers)]
    for client in clients:
        client.connect(str(address))
    record(0, "gunicorn", proportional(pids))
    for client in clients:
        client.sendall(b"GET /?%d HTTP/1.0\r\n\r\n" % RECORDS)
        served.add(int(client.makefile("rb").read().split()[-1]))
        record(len(served), "gunicorn", proportional(pids))
    bench.target("Memory over gunicorn's", bench.ratio(
        total, f"{workers} of {workers} have read it", "brood", "gunicorn"), at_most=0.25)


@benchmark
def fresh(bench: Bench) -> None:
    """A new Python process for each job

    With `max_jobs = 1`, 4 workers and 8 connections, a job looks up one of the nested dicts, and
    fails the benchmark if its process has run another. Stock Python 3.13 has called `gc.freeze`.
    Two of its processes each fork, read the child's answer from a pipe and wait, with no client."""
    for case, imports in {"The dataset": "json", "With numpy, scipy and scikit-learn":
                          "numpy.random scipy.stats sklearn.ensemble"}.items():
        with Bench() as scope:
            stock = start_stock(scope, USUAL, "fresh.py", RECORDS, imports)
            daemon = start_brood(scope, python_jobs("fresh.py", records=RECORDS, imports=imports)
                                 + pool(workers=4, max_jobs=1))
            stock(0.1)
            bench.compare(case, {
                "brood": rate(daemon.socket, "lookup", "{}", keys=10 ** 7, connections=8,
                              expect="run 1"),
                "Stock Python": lambda: {RATE: stock(LOAD_SECONDS)}}, rounds=ROUNDS + 2)
    bench.feature("Python: a new process for each job", RESP, RATE, *bench.samples[RATE])
    bench.target("Rate over stock Python's",
                 bench.ratio(RATE, "The dataset", "brood", "Stock Python"), at_least=15)


@benchmark
def lookups(bench: Bench) -> None:
    """A lookup in a dict

    A random key among 1,000, on Python 3.13. `multiprocessing.Pool` and Celery (on Redis) have two
    workers and a client in Python, which sends 50 jobs and waits for them. For a pipeline, the
    pool maps chunks of 32."""
    daemon = start_brood(bench, python_jobs("values.py", keys=FEW_KEYS) + TWO_WORKERS)
    redis, queue = Redis(bench, "strings", FEW_KEYS), Redis(bench)
    redis.load_functions()
    python = [interpreter(), "-B"]
    environment = {**os.environ, "KEYS": str(FEW_KEYS), "REDIS": f"redis+socket://{queue.address}"}
    spawn(bench, [*python, "-m", "celery", "--quiet", "--app", "queues", "worker", "--concurrency",
                  2, "--without-gossip", "--without-mingle", "--without-heartbeat"],
          cwd=SCRIPTS, env=environment, stderr=subprocess.DEVNULL)

    def through(peer: str) -> Callable[[], dict[Metric, float]]:
        return lambda: {RATE: float(timed([*python, SCRIPTS / "queues.py", peer, LOAD_SECONDS],
                                          env=environment)[1])}

    wait_for(lambda: queue.client.keys("_kombu.binding.celery"), "Celery's worker")
    for case, shape in SHAPES.items():
        options = {"keys": FEW_KEYS, "expect": NAME, **shape}
        bench.compare(case, {"brood": rate(daemon.socket, "lookup", "{}", **options),
                             "Redis `GET`": gets(redis.address, FEW_KEYS, **shape),
                             "Redis `FCALL`": rate(redis.address, "FCALL", "lookup", 0, "{}",
                                                   **options)},
                      rounds=MANY_ROUNDS if case == MANY else ROUNDS)
    bench.compare(MANY, {"`Pool`": through("apply"), "Celery": through("celery")})
    bench.compare(PIPELINED, {"`Pool`": through("map")})
    for name, case in {"Jobs: Python": MANY, "Jobs: Python, pipelined": PIPELINED}.items():
        bench.feature(name, RESP, RATE, case, peers=["Redis `FCALL`", "`Pool`"])
    bench.target("Pipelined: rate over Redis `FCALL`'s",
                 bench.ratio(RATE, PIPELINED, "brood", "Redis `FCALL`"), at_least=2)
    bench.target("Not pipelined: rate over Redis `GET`'s",
                 bench.ratio(RATE, MANY, "brood", "Redis `GET`"), at_least=0.9)


@benchmark
def values(bench: Bench) -> None:
    """Arguments and replies

    Small values go over 50 connections with a pipeline of 32. A large reply has a million elements,
    and is timed until a client that parses nothing has read it."""
    daemon = start_brood(bench, python_jobs("values.py", keys=FEW_KEYS, elements=MILLION)
                         + TWO_WORKERS)
    client = bench.enter_context(socket.socket(socket.AF_UNIX))
    client.connect(str(daemon.socket))

    def fetch(kind: str) -> dict[Metric, float]:
        start = time.perf_counter()
        client.sendall(f"large {kind}\r\nPING\r\n".encode())
        head = tail = client.recv(MIB)
        while not tail.endswith(b"+PONG\r\n"):
            assert (piece := client.recv(MIB))
            tail = tail[-7:] + piece
        assert head.startswith(b"*%d\r\n" % MILLION)
        return {MILLISECONDS: 1000 * (time.perf_counter() - start)}

    for case, (words, expect) in {
        "A str, and a str back": (["lookup", "{}"], NAME),
        "An int and a float, and a float back": (["multiply", 3, 0.1], "0.30000000000000004"),
        "JSON, and a dict back": (["describe", '{"id": 7, "tags": ["a", "b"], "key": "{}"}'], "{}"),
    }.items():
        bench.compare(case, {"brood": rate(daemon.socket, *words, keys=FEW_KEYS, expect=expect,
                                           **SHAPES[PIPELINED])})
    for case, kind in {"A list of ints": "ints", "A list of floats": "floats",
                       "A list of strings": "strings", "A numpy array of floats": "numpy"}.items():
        bench.compare(case, {"brood": lambda: fetch(kind)}, rounds=3 * ROUNDS)


@benchmark
def allocation(bench: Bench) -> None:
    """Code that allocates heavily

    The same functions run in a worker, on the hardened heap with every check on, and in stock
    Python on pymalloc. The figure is processor time. Each round starts both anew, since their speed
    depends on where their memory lies."""
    for version in VERSIONS:
        for _ in range(ROUNDS):
            with Bench() as scope:
                daemon = start_brood(scope, python_jobs("allocating.py", version) + pool(workers=1))
                wire, stock = daemon.wire(), start_stock(scope, version, "allocating.py")
                names = map(os.fsdecode, wire.call("names"))
                cases = {f"{version}: {name}": name for name in names}
                for case, name in cases.items():
                    bench.compare(case, {
                        "brood": lambda: {MILLISECONDS: 1000 * float(wire.call("seconds", name))},
                        "pymalloc": lambda: {MILLISECONDS: 1000 * stock(name)}})
        ratio, worst = max((bench.ratio(MILLISECONDS, case, "brood", "pymalloc"), name)
                           for case, name in cases.items())
        bench.target(f"{version}: worst time over pymalloc's ({worst})", ratio, at_most=1.1)
