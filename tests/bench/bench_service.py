"""The daemon as an operator meets it: reloads, status, idling, and many connections."""
import socket
import time
from pathlib import Path

from datasets import FEW_KEYS, JSON_ROW, MILLION, c_jobs, pool, table
from harness import BROOD, encode
from measure import MIB, QUICK, ROUNDS, SHELL, Bench, Metric, benchmark, scaled, timed
from peer import PhpFpm, Redis, Uwsgi
from servers import load, start_brood, start_load

LOOKUP = ("GET", "t:{}")
CHECKED = {"keys": FEW_KEYS, "expect": JSON_ROW}


@benchmark
def control(bench):
    """Reload and status

    Whole commands, with a million rows. Redis runs `DEBUG RELOAD NOSAVE` from its own snapshot, and
    serves nobody meanwhile; and `INFO`. Build and freeze are the two parts of brood's reload."""
    daemon = start_brood(bench, table(MILLION) + pool(workers=2))
    redis = Redis(bench, "hashes", MILLION)
    redis.client.save()
    cli, duration = ["redis-cli", "-e", "-s", redis.address], Metric("Milliseconds", "lower")

    def run(*command):
        return lambda: {duration: 1000 * timed(command)[0]}

    for _ in range(ROUNDS):
        bench.compare("Reload", {"brood": run(BROOD, "reload", "-c", daemon.ini),
                                 "Redis": run(*cli, "DEBUG", "RELOAD", "NOSAVE")}, rounds=1)
        master = daemon.status()["master"]
        for part in ("build", "freeze"):
            bench.record(part.title(), "brood", {duration: 1000 * master[f"{part}_seconds"]})
    bench.feature("Service: reload", SHELL, duration, "Reload")
    for flags in ([], ["--json"], ["--prometheus"]):
        bench.compare(" ".join(["Status", *(f"`{flag}`" for flag in flags)]),
                      {"brood": run(BROOD, "status", "-c", daemon.ini, *flags),
                       "Redis": run(*cli, "INFO")}, rounds=7 * ROUNDS)


@benchmark
def slow_build(bench):
    """Serving during a build

    10 connections send lookups through a reload whose build keeps a core busy for 10 s. A job that
    waited on the build would take seconds; the target allows a hundredth of the build."""
    seconds, figures = 1 if QUICK else 10, Metric("Lookups")
    daemon = start_brood(bench, table(FEW_KEYS) + c_jobs() + pool(workers=2))
    cases = {"Before": load(daemon.socket, *LOOKUP, connections=10, **CHECKED)}

    daemon.configure(table(FEW_KEYS) + c_jobs(build_seconds=seconds) + pool(workers=2))
    client, finish = start_load(bench, daemon.socket, *LOOKUP, connections=10, **CHECKED,
                                seconds=seconds + 1)
    time.sleep((seconds + 1) / 10 + 0.2)  # the client's warm-up, which it does not count
    took, _ = timed([BROOD, "reload", "-c", daemon.ini])
    assert took >= seconds and client.poll() is None, "the load did not span the reload"
    cases["Through the reload"] = during = finish()

    for case, result in cases.items():
        for column, key in {"Jobs a second": "rate", "Median, µs": "p50_us",
                            "99th percentile, µs": "p99_us", "Longest, µs": "max_us"}.items():
            bench.record(case, column, {figures: result[key]})
    bench.target("Longest wait of a job during a 10 s build, ms", during["max_us"] / 1000,
                 at_most=100)


def cpu_ns(pid):
    """The processor time of a process and its descendants."""
    return sum(int((task / "schedstat").read_text().split()[0])
               + sum(map(cpu_ns, (task / "children").read_text().split()))
               for task in Path(f"/proc/{pid}/task").iterdir())


@benchmark
def idle(bench):
    """Idle

    The processor time of all of a server's processes over 3 s without a client, from 2 s after
    its last job. brood holds a million rows, and its workers have served lookups."""
    daemon = start_brood(bench, table(MILLION) + pool(workers=2))
    servers = {"brood": daemon, "Redis": Redis(bench), "uWSGI": Uwsgi(bench, 2),
               "php-fpm": PhpFpm(bench, 2)}
    load(daemon.socket, *LOOKUP, keys=MILLION, expect=JSON_ROW, connections=50, pipeline=32)
    time.sleep(2)
    before = {name: cpu_ns(server.process.pid) for name, server in servers.items()}
    time.sleep(3)
    used = {name: cpu_ns(server.process.pid) - before[name] for name, server in servers.items()}
    for name, ns in used.items():
        bench.record("Idle", name, {Metric("Processor time, µs"): ns / 1000})
    bench.target("Processor time in 3 s, µs", used["brood"] / 1000, at_most=0)
    bench.target("Private MiB of a lazy worker",
                 max(worker["private_bytes"] for worker in daemon.workers()) / MIB, at_most=1)


@benchmark
def crowd(bench):
    """One client in a crowd

    One connection sends a job at a time, alone and then while 10,000 others are held open, 1,000 of
    them stalled in the middle of a request. Each of those is answered afterwards."""
    daemon = start_brood(bench, table(FEW_KEYS) + pool(workers=2))
    servers = {"brood": daemon.socket, "Redis": Redis(bench, "strings", FEW_KEYS).address}
    latencies = {key: Metric(f"{name}, µs", "lower")
                 for key, name in {"p50_us": "Median latency", "p99_us": "99th percentile"}.items()}
    request = encode("EXISTS", "t:0")

    def trial(address, count):
        with Bench() as scope:
            held = [scope.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(count)]
            for client in held:
                client.connect(str(address))
                client.sendall(request)
                assert client.recv(99) == b":0\r\n"
            for client in held[::10]:
                client.sendall(request[:-5])
            figures = load(address, *LOOKUP, **CHECKED)
            for client in held[::10]:
                client.sendall(request[-5:])
                assert client.recv(99) == b":0\r\n"
        return {metric: figures[key] for key, metric in latencies.items()}

    for _ in range(ROUNDS):
        for case, count in {"Alone": 0, "In the crowd": scaled(10_000)}.items():
            for name, address in servers.items():
                bench.record(case, name, trial(address, count))
    for metric in latencies.values():
        bench.target(f"{metric.title.removesuffix(', µs')} in the crowd, over that alone",
                     bench.median(metric, "In the crowd", "brood")
                     / bench.median(metric, "Alone", "brood"), at_most=2)
