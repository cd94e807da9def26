"""What the heap holds: in real programs, at rest, and in a worker whose build left garbage."""
import os
import random
import select
import subprocess
import time
from pathlib import Path

from bench_malloc import allocators, php_allocators
from datasets import pool, settings
from harness import ROOT
from measure import MIB, OUTPUT, ROUNDS, SECONDS, SOURCES, Bench, Metric, benchmark, scaled
from servers import memory_of, spawn, start_brood

PEAK, IDLE, PRIVATE = Metric("Peak MiB"), Metric("Idle MiB"), Metric("Private MiB")
PEERS = ("glibc", "jemalloc")
PROGRAMS = SOURCES / "malloc/programs"


def family_memory(pid: int) -> int:
    """The proportional set sizes of a process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    size = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
    return 1024 * int(size) + sum(family_memory(int(child)) for child in children)


def watch(command: list, library: str) -> tuple[dict[Metric, float], bytes]:
    """Runs a program that prints a line and then rests until its input ends."""
    with Bench() as scope:
        start, peak = time.perf_counter(), 0
        process = spawn(scope, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={
            **os.environ, "LD_PRELOAD": library, "USE_ZEND_ALLOC": "0", "PYTHONMALLOC": "malloc"})
        while not select.select([process.stdout], [], [], 0.1)[0]:
            peak = max(peak, family_memory(process.pid))
        seconds, line = time.perf_counter() - start, process.stdout.readline()
        peak = max(peak, memory_of(process.pid, "VmHWM"), family_memory(process.pid))
        time.sleep(0.5)
        figures = {PEAK: peak / MIB, IDLE: family_memory(process.pid) / MIB, SECONDS: seconds}
        process.communicate()
        assert line and process.returncode == 0, f"{command} failed on {library or 'glibc'}"
    return figures, line


def contest(bench: Bench, case: str, command: list, libraries: dict[str, str]) -> None:
    lines = set()

    def trial(library: str) -> dict[Metric, float]:
        figures, line = watch(command, library)
        lines.add(line)
        return figures

    bench.compare(case, {name: lambda name=name: trial(libraries[name])
                         for name in ("brood", *PEERS)}, rounds=max(1, ROUNDS - 1))
    assert len(lines) == 1, f"the allocators disagree on {case}: {lines}"
    for metric, text in ((PEAK, "peak"), (IDLE, "idle")):
        bench.target(f"{case}: {text} memory over the larger of glibc's and jemalloc's",
                     min(bench.ratio(metric, case, "brood", peer) for peer in PEERS), at_most=1.5)


@benchmark
def programs(bench: Bench) -> None:
    """Memory of real programs

    Debian's interpreters run the scripts of `tests/bench/malloc/programs`. PHP has its usual
    extensions and forks 4 children; Node has 8 worker threads, Java 64 threads, Ruby 16 and Python
    32. PHP and Python are told to use `malloc`. Idle is the proportional set size of all processes,
    half a second after the work, while every thread and child still lives. PHP starts under
    jemalloc only with a `dlopen` that drops `RTLD_DEEPBIND`."""
    commands = {
        "PHP": [ROOT / "tests/scenario/bin/php", PROGRAMS / "shop.php"],
        "Node": ["node", PROGRAMS / "buffers.js"], "Java": ["java", PROGRAMS / "Packets.java"],
        "Ruby": ["ruby", PROGRAMS / "pages.rb"],
        "Python": ["/usr/bin/python3", PROGRAMS / "reports.py"]}
    for case, command in commands.items():
        contest(bench, case, [*command, scaled(100)],
                php_allocators() if case == "PHP" else allocators())
    del bench.samples[SECONDS]


@benchmark
def patterns(bench: Bench) -> None:
    """Idle threads and sparse blocks

    `idle`: 200 threads in turn fill and free 5,000 blocks of up to 128 KiB, and rest. `sparse`:
    1,500 blocks of 1 MiB, with one page of each written. `handover`: 8 threads in turn allocate
    100 MiB and rest, and the main thread frees it. `growing`: 200 buffers grow in turn to 2 MiB,
    by 4 KiB at a time."""
    for case, count in {"idle": 200, "sparse": 1500, "handover": 8, "growing": 200}.items():
        contest(bench, case, [OUTPUT / "malloc/resting", case, max(1, scaled(count))],
                allocators())
    bench.target("growing: time over glibc's", bench.ratio(SECONDS, "growing", "brood", "glibc"),
                 at_most=1.5)


@benchmark
def garbage(bench: Bench) -> None:
    """A worker whose build left garbage

    The build makes 1 GiB of small blocks and frees a third of them at random. One lazy worker then
    runs 100,000 jobs, each of which fills and frees 1 KiB to 8 MiB (evenly on a logarithmic scale),
    half of them in one block and half in small ones. The figure is the most anonymous memory that
    the worker had after any hundredth job."""
    mib, draw = scaled(1024), random.Random(1)
    sizes = [int(2 ** draw.uniform(10, 23)) for _ in range(scaled(100_000))]
    sections = {
        "C": "[module:garbage]\n" + settings(path=OUTPUT / "malloc/garbage.so", mib=mib),
        "Lua": "[lua:garbage]\n" + settings(script=SOURCES / "malloc/garbage.lua", mib=mib)}
    for case, section in sections.items():
        with Bench() as scope:
            daemon = start_brood(scope, section + pool(workers=1))
            wire, worker, most = daemon.wire(), daemon.workers()[0]["pid"], 0
            for first in range(0, len(sizes), 100):
                batch = sizes[first:first + 100]
                assert wire.pipeline([("scratch", size) for size in batch]) == batch
                most = max(most, memory_of(worker, "RssAnon"))
        bench.record(case, "brood", {PRIVATE: most / MIB})
        bench.target(f"{case}: private MiB beyond the largest job's 8", most / MIB - 8, at_most=16)
