"""Starts brood and its peers for one benchmark, and puts them under load."""
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import harness
from harness import Daemon, wait_for
from measure import OUTPUT, QUICK, RATE, timed

PATIENCE = harness.PATIENCE = 180  # for the largest builds

LOAD_SECONDS = 0.1 if QUICK else float(os.environ.get("LOAD_SECONDS") or 0.5)


def load_command(address, *words, **options):
    """The options are those of load/main.c."""
    options = {"seconds": LOAD_SECONDS, **options}
    flags = [f"--{name}={value}" for name, value in options.items()]
    return list(map(str, [OUTPUT / "load", *flags, address, *words]))


def load(address, *words, **options):
    """Runs the load client to its end, and returns its figures."""
    return json.loads(timed(load_command(address, *words, **options))[1])


def start_load(bench, address, *words, **options):
    """Starts the load client. Returns its process, and a function that waits for its figures."""
    process = spawn(bench, load_command(address, *words, **options), stdout=subprocess.PIPE)
    return process, lambda: json.loads(process.communicate()[0])


def rate(address, *words, **options):
    """A trial that measures jobs a second."""
    return lambda: {RATE: load(address, *words, **options)["rate"]}


def start_brood(bench, ini, **options):
    """The options are those of Daemon.start. The daemon stops with `bench`, if not before."""
    daemon = Daemon(bench.folder())
    bench.callback(daemon.stop)
    return daemon.start(ini, **options)


def accepts(address):
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as client:
        return client.connect_ex(("127.0.0.1", address) if is_port else str(address)) == 0


def spawn(bench, command, **options):
    """Starts a process. It and its children are killed when `bench` ends."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True,
                               **{"stdin": subprocess.DEVNULL, **options})

    def end():
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    bench.callback(end)
    return process


def start_server(bench, address, command, **options):
    """Returns the process of a peer, once it listens at `address`."""
    log = bench.folder() / "log"
    with open(log, "w") as output:
        process = spawn(bench, command, stdout=output, stderr=output, cwd=log.parent, **options)
    wait_for(lambda: process.poll() is not None or accepts(address), f"{command[0]} to listen")
    assert process.poll() is None, log.read_text()
    return process


def memory_of(pid, field):
    """A size in /proc/PID/status, in bytes."""
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])
