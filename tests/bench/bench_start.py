"""What it costs to start a process beside a large dataset."""
import os
import time

from datasets import c_jobs, pool
from harness import wait_for
from measure import MIB, QUICK, RATE, RESP, ROUNDS, Metric, benchmark, scaled, timed
from peer import PhpFpm
from php import find_php85, fork_children
from servers import rate, start_brood

CHILD = Metric("Heap and policy")
START, FAULTS, PRIVATE = "Start, µs", "Page faults", "Private KiB"
POLICIES = ("lazy", "opt-out", "eager")
EMPTY = "lazy, no dataset"


def start_on_demand(bench, mib, huge_pages):
    """A daemon with a pool for each policy, in which every job waits for a fork."""
    pools = (pool(name, rekey=name, min_workers=0, max_workers=1, max_jobs=1) for name in POLICIES)
    daemon = start_brood(
        bench, f"[daemon]\nhuge_pages = {huge_pages}\n" + c_jobs(mib=scaled(mib)) + "".join(pools))
    os.mkfifo(daemon.folder / "fifo")
    return daemon


def record_child(bench, case, daemon, policy):
    """Starts two children: one to look at before it has worked, and one to time a job on."""
    wire = daemon.wire(policy)
    wire.send("hold", "fifo")
    with open(daemon.folder / "fifo", "w"):
        worker, = daemon.workers(pool=policy)
    assert wire.read() == 0
    wait_for(lambda: len(daemon.processes()) == 2, "the child to go")

    start = time.perf_counter()
    reply = wire.call("touch", 100, worker["pid"])
    first_job = time.perf_counter() - start
    assert reply == "pristine", reply
    wire.close()
    wait_for(lambda: len(daemon.processes()) == 2, "the child to go")

    for column, value in {START: worker["start_us"], "fork, µs": worker["fork_us"],
                          "Re-key, µs": worker["rekey_us"], FAULTS: worker["start_faults"],
                          PRIVATE: worker["private_bytes"] / 1024,
                          "First job, µs": first_job * 1e6}.items():
        bench.record(case, column, {CHILD: value})


def record_children(bench, mib, huge_pages, eager_rounds):
    """Returns the name of the heap, which begins the name of each of its cases."""
    heap = f"{mib} MiB" + ("" if huge_pages == "yes" else " on small pages")
    empty, daemon = (start_on_demand(bench, size, huge_pages) for size in (0, mib))
    for _ in range(1 if QUICK else 7 * ROUNDS):
        record_child(bench, f"{heap}: {EMPTY}", empty, "lazy")
        for policy in ("lazy", "opt-out"):
            record_child(bench, f"{heap}: {policy}", daemon, policy)
    for _ in range(eager_rounds):
        record_child(bench, f"{heap}: eager", daemon, "eager")
    master = daemon.status()["master"]
    bench.note(f"{heap}: {master['shared_bytes'] / MIB:,.0f} MiB shared, "
               f"{master['huge_bytes'] / MIB:,.0f} of it on huge pages; "
               f"built in {master['build_seconds']:.1f} s and frozen in "
               f"{master['freeze_seconds']:.1f} s.")
    empty.stop()
    daemon.stop()

    lazy, bare = (bench.median(CHILD, f"{heap}: {name}", START) for name in ("lazy", EMPTY))
    bench.target(f"{heap}: lazy start, over that with no dataset", lazy / bare, at_most=1.5)
    bench.target(f"{heap}: private KiB of a lazy child",
                 bench.median(CHILD, f"{heap}: lazy", PRIVATE), at_most=1024)
    return heap


def record_php(bench, case, php, mib):
    for child in fork_children(php, scaled(mib), ROUNDS)[1]:
        for column, value in {START: child["start_us"], FAULTS: child["faults"],
                              PRIVATE: child["private_bytes"] / 1024}.items():
            bench.record(case, column, {CHILD: value})


@benchmark
def huge_pages(bench):
    """Child start

    The heap is fragmented: items of four small blocks up to the size given, of which a random 30%
    are then freed. Start runs from just before fork to ready, and in PHP to the child's first
    statement. The first job does 100 random reads and 100 allocations; the client times it on a
    pool with no worker, so it includes the start. A daemon with no dataset takes turns with each
    heap as the control."""
    php = find_php85(bench)
    for mib in (500, 2000):
        heap = record_children(bench, mib, "yes", ROUNDS)
        if php:
            record_php(bench, f"{heap}: PHP 8.5", php, mib)
    for policy, factor in {"lazy": 5000, "eager": 2}.items() if php else ():
        theirs, ours = (bench.median(CHILD, f"2000 MiB: {name}", START)
                        for name in ("PHP 8.5", policy))
        bench.target(f"2000 MiB: {policy} start, times faster than PHP 8.5", theirs / ours,
                     at_least=factor)


@benchmark
def small_pages(bench):
    """Child start without huge pages

    The same, with `huge_pages = no`."""
    for mib in (500, 2000):
        record_children(bench, mib, "no", ROUNDS)


@benchmark
def largest(bench):
    """Child start at 8000 MiB

    The same again. An eager child copies the heap, so it is timed once, and needs 20 GiB of
    memory in all."""
    with open("/proc/meminfo") as sizes:
        available = next(int(line.split()[1]) for line in sizes if "MemAvailable" in line) >> 10
    if available < scaled(19000):
        bench.note(f"Not measured: only {available:,} MiB of memory were free.")
        return
    for huge_pages in ("yes", "no"):
        record_children(bench, 8000, huge_pages, 1)


@benchmark
def fresh(bench):
    """A new process for each job

    With `max_jobs = 1`, a job does 10 random reads, 10 allocations and a write, and fails the
    benchmark if it finds another job's write. php-fpm has `pm.max_requests = 1` and no dataset.
    Each has 4 workers and 8 connections."""
    def jobs(mib):
        daemon = start_brood(bench, c_jobs(mib=scaled(mib)) + pool(workers=4, max_jobs=1))
        return rate(daemon.socket, "touch", 10, "{}", keys=10 ** 7, connections=8,
                    expect="pristine")

    case, large, empty = "New process", "brood, 2000 MiB", "brood, no dataset"
    bench.compare(case, {large: jobs(2000), empty: jobs(0),
                         "php-fpm": PhpFpm(bench, 4, max_requests=1).lookups(connections=8)},
                  rounds=ROUNDS + 2)
    bench.feature("Jobs: a new process for each", RESP, RATE, case, ours=large, peers=["php-fpm"])
    bench.target("Rate at 2000 MiB, over php-fpm's with no dataset",
                 bench.ratio(RATE, case, large, "php-fpm"), at_least=8)
    bench.target("Rate at 2000 MiB, over brood's with no dataset",
                 bench.ratio(RATE, case, large, empty), at_least=2 / 3)


@benchmark
def programs(bench):
    """Program jobs

    Each job runs `true`, two at a time. `xargs -P 2` does nothing but start the same program."""
    def jobs(mib):
        daemon = start_brood(bench, c_jobs(mib=scaled(mib)) + pool(workers=2)
                             + "[program:true]\ncommand = /bin/true\n")
        return rate(daemon.socket, "true", connections=4, expect="$0\r\n")

    def xargs():
        count = scaled(1000)
        seconds, _ = timed(["xargs", "-P", 2, "-n", 1, "/bin/true"], input="x\n" * count)
        return {RATE: count / seconds}

    large, empty = "brood, 2000 MiB", "brood, no dataset"
    bench.compare("true", {large: jobs(2000), empty: jobs(0), "xargs": xargs}, rounds=ROUNDS + 2)
    bench.feature("Jobs: a program", RESP, RATE, "true", ours=large, peers=["xargs"])
    bench.target("Rate at 2000 MiB, over that with no dataset",
                 bench.ratio(RATE, "true", large, empty), at_least=0.9)
