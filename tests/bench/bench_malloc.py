"""The drop-in malloc beside other allocators."""
import glob
import os
import platform

from harness import BUILD, ROOT
from measure import OUTPUT, QUICK, ROUNDS, SECONDS, SOURCES, Metric, benchmark, scaled, timed
from php import find_php85, fork_children

PEAK = Metric("Peak MiB")
START = Metric("Child start, ms", "lower")
SCRIPT = Metric("Whole script, seconds", "lower")
LIBRARY = str(BUILD / "libbroodmalloc.so")
BITMAP_ONLY = str(OUTPUT / "malloc/bitmap/libbroodmalloc.so")
RELEASED = OUTPUT / "malloc/released/build/libbroodmalloc.so"
WORKLOADS = OUTPUT / "malloc/workloads"
BATCHES = [(16, 20), (16, 1000), (64, 100), (64, 5000), (256, 1000), (1024, 100), (4096, 500),
           (64, 100_000), (1024, 20_000)]
UNHARDENED = ("glibc", "jemalloc", "tcmalloc", "mimalloc")


def allocators():
    """What to preload for each."""
    patterns = {
        "jemalloc": "*/libjemalloc.so.2", "tcmalloc": "*/libtcmalloc_minimal.so.4",
        "mimalloc": "*/libmimalloc.so.2",
        "Scudo": f"llvm-14/lib/clang/*/lib/linux/*.scudo_standalone-{platform.machine()}.so"}
    return {"brood": LIBRARY, "glibc": "",
            **{name: glob.glob(f"/usr/lib/{pattern}")[0] for name, pattern in patterns.items()}}


def php_allocators():
    """Before 8.5, PHP's extensions crash under the peers unless RTLD_DEEPBIND is dropped."""
    return {name: library if name in ("brood", "glibc") else f"{library}:{OUTPUT}/malloc/shallow.so"
            for name, library in allocators().items()}


def c_workload(name, *sizes):
    counts = {"threads": 2_000_000, "churn": 5_000_000, "churns": 5_000_000, "batches": 12_000_000,
              "remote": 3_000_000, "large": 4000, "tiny": 100, "crowd": 300_000, "vast": 500}
    return [WORKLOADS, name, scaled(counts[name]), *sizes]


def some_allocators(*names):
    return {name: allocators()[name] for name in ("brood", *names)}


def lua_workload():
    return ["lua5.4", SOURCES / "malloc/trees.lua", 10 if QUICK else 16]


def php_workload(bench):
    php = find_php85(bench)
    if not php:
        bench.note("The `php` workload ran on Debian's PHP.")
    return [php or ROOT / "tests/scenario/bin/php", SOURCES / "malloc/objects.php",
            scaled(1_500_000)]


def race(bench, case, command, libraries, **options):
    """Runs a command on each allocator. All must print the same."""
    report, outputs = bench.folder() / "peak", set()

    def trial(library, program=command[0]):
        def figures():
            seconds, output = timed(
                ["time", "-f", "%M", "-o", report, "env", f"LD_PRELOAD={library}", program,
                 *command[1:]], env={**os.environ, "USE_ZEND_ALLOC": "0"})
            outputs.add(output)
            return {SECONDS: seconds, PEAK: int(report.read_text()) / 1024}
        return figures

    bench.compare(case, {name: trial(library) for name, library in libraries.items()}, **options)
    # musl runs once, since it is slow and no target depends on it.
    if command[0] == WORKLOADS and "glibc" in libraries:
        bench.record(case, "musl", trial("", f"{WORKLOADS}-musl")())
    assert len(outputs) == 1, f"the allocators disagree on {case}: {outputs}"


def contest(bench, case, command, behind_fastest, ahead_of_scudo=None):
    race(bench, case, command, php_allocators() if case == "php" else allocators())
    if ahead_of_scudo:
        bench.target(f"{case}: times faster than Scudo",
                     bench.ratio(SECONDS, case, "Scudo", "brood"), at_least=ahead_of_scudo)
    bench.target(f"{case}: time over the fastest unhardened allocator's",
                 max(bench.ratio(SECONDS, case, "brood", peer) for peer in UNHARDENED),
                 at_most=behind_fastest)
    if bench.median(PEAK, case, "glibc") > 100:
        bench.target(f"{case}: peak memory over glibc's",
                     bench.ratio(PEAK, case, "brood", "glibc"), at_most=1.2)


@benchmark
def small(bench):
    """Small blocks

    `threads`: 8 threads each replace the oldest of 64 blocks of 16 to 1,039 bytes, 2 million
    times. `churn`: 5 million random replacements among 100,000 blocks of 16 to 271 bytes."""
    for name in ("threads", "churn"):
        contest(bench, name, c_workload(name), 1.5, ahead_of_scudo=4)


@benchmark
def mixed(bench):
    """Mixed sizes, beside the fastest

    `threads` and `churn` are as above, with more rounds. `churns` is `churn` in each of 2 threads.
    Threads are pinned to the processors in turn."""
    peers = ("jemalloc", "tcmalloc")
    for name in ("churn", "churns", "threads"):
        race(bench, name, c_workload(name), some_allocators(*peers), rounds=3 * ROUNDS)
        bench.target(f"{name}: time over the faster of jemalloc's and tcmalloc's",
                     max(bench.ratio(SECONDS, name, "brood", peer) for peer in peers), at_most=1.15)
    del bench.samples[PEAK]


def beside_mimalloc(bench, commands):
    for case, command in commands.items():
        race(bench, case, command, some_allocators("mimalloc", "tcmalloc"), rounds=2 * ROUNDS + 1)
        bench.target(f"{case}: time over mimalloc's",
                     bench.ratio(SECONDS, case, "brood", "mimalloc"), at_most=1.1)
    del bench.samples[PEAK]


@benchmark
def batches(bench):
    """Batches of one size

    One thread allocates a batch of blocks, writes a byte of each, and frees them in the same order,
    until it has had 12 million."""
    beside_mimalloc(bench, {f"{length:,} blocks of {size:,} bytes":
                            c_workload("batches", size, length) for size, length in BATCHES})


@benchmark
def handover(bench):
    """Blocks that another thread frees

    One thread allocates 3 million blocks and passes them, 256 at a time, to another, which frees
    them. The two are pinned to different processors."""
    sizes = (16, 256, 1024)
    beside_mimalloc(bench, {"16 to 271 bytes": c_workload("remote"),
                            **{f"{size} bytes": c_workload("remote", size) for size in sizes}})


@benchmark
def other(bench):
    """Large blocks and a tiny program

    `large`: 4,000 random replacements among 200 blocks of 64 KiB to 8 MiB, with a write to each
    page. `tiny`: one block and one `printf`."""
    contest(bench, "large", c_workload("large"), 1.5)
    race(bench, "tiny", c_workload("tiny"), allocators(), rounds=15)
    bench.target("tiny: peak memory over glibc's", bench.ratio(PEAK, "tiny", "brood", "glibc"),
                 at_most=1.2)


@benchmark
def lua(bench):
    """Lua

    Binary trees of depth 16 in Lua 5.4."""
    contest(bench, "lua", lua_workload(), 1.1, ahead_of_scudo=1.5)


@benchmark
def php(bench):
    """PHP

    1.5 million random replacements among 250,000 objects, each with a string and an array, in
    PHP 8.5 with `USE_ZEND_ALLOC=0` and the cycle collector off."""
    contest(bench, "php", php_workload(bench), 1.1, ahead_of_scudo=1.5)


@benchmark
def links(bench):
    """What the links cost

    The same heap, built to find its free slots in the bitmap and to write no link. It would notice
    no write to a freed block."""
    commands = {**{name: c_workload(name) for name in ("threads", "churn", "remote")},
                "lua": lua_workload(), "php": php_workload(bench)}
    for case, command in commands.items():
        race(bench, case, command, {"Bitmap alone": BITMAP_ONLY, "brood": LIBRARY})
    del bench.samples[PEAK]


@benchmark
def release(bench):
    """Beside the first release

    The workloads above, on this heap and on that of 0.1.0. `crowd`: 64 threads each replace the
    oldest of 8 blocks of up to 128 KiB, 300,000 times. `vast`: one block of 500 MiB is filled.
    `remote` is the hand-over of mixed sizes."""
    if not RELEASED.exists():
        bench.note("0.1.0 was not measured: this copy of the source has no history.")
        return
    commands = {name: c_workload(name)
                for name in ("threads", "churn", "remote", "large", "vast", "crowd")}
    for case, command in {**commands, "lua": lua_workload(), "php": php_workload(bench)}.items():
        # 0.1.0 cannot run PHP's extensions by itself.
        shim = f":{OUTPUT}/malloc/shallow.so" if case == "php" else ""
        race(bench, case, command, {"brood": LIBRARY, "0.1.0": f"{RELEASED}{shim}"},
             rounds=ROUNDS if case == "php" else 3 * ROUNDS)
        bench.target(f"{case}: time over that of 0.1.0",
                     bench.ratio(SECONDS, case, "brood", "0.1.0"), at_most=1.05)


@benchmark
def fork(bench):
    """Forking PHP 8.5

    A script fills 2000 MiB of PHP's heap with small objects, frees 30% of them and forks three
    children in turn. Start is from just before `pcntl_fork` to the child's first statement. The
    first two columns have `USE_ZEND_ALLOC=0`."""
    if not (php85 := find_php85(bench)):
        return
    case, plain = f"{scaled(2000)} MiB", {"USE_ZEND_ALLOC": "0"}
    for name, environment in {"brood": {**plain, "LD_PRELOAD": LIBRARY}, "glibc": plain,
                              "Stock PHP": {}}.items():
        seconds, children = fork_children(php85, scaled(2000), **environment)
        for child in children:
            bench.record(case, name, {START: child["start_us"] / 1000})
        bench.record(case, name, {SCRIPT: seconds})
    for name, factor in (("Stock PHP", 500), ("glibc", 5)):
        bench.target(f"Child start: times faster than {name}",
                     bench.ratio(START, case, name, "brood"), at_least=factor)
