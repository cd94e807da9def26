"""Starts real daemons for the scenario tests, and talks to them."""
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import redis

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BROOD_BUILD", ROOT / "build"))
BROOD = BUILD / "brood"
BROKER = Path(os.environ.get("BROOD_BROKER", BROOD))  # what a Daemon runs
MODULES = BUILD / "modules"
PATIENCE = 30
SANITIZER_REPORT = r"(?m)^(==\d+==ERROR|\S+: runtime error|brood: \S+: \w+: Assertion)"


def wait_for(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


def brood(*arguments, **options):
    """Runs the brood command to its end."""
    options = {"capture_output": True, "text": True, "timeout": 2 * PATIENCE, **options}
    return subprocess.run([BROOD, *map(str, arguments)], **options)


def process_fields(pid):
    """The fields of /proc/PID/stat from the state on, or None when there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid):
    fields = process_fields(pid)
    return fields is not None and fields[0] != "Z"


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


class Error(str):
    """An error reply."""


class Wire:
    """A bare connection, for what no client library would send or show."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(PATIENCE)
        self.file = self.socket.makefile("rb")

    def send(self, *words):
        self.socket.sendall(encode(*words))
        return self

    def pipeline(self, jobs):
        self.socket.sendall(b"".join(encode(*job) for job in jobs))
        return [self.read() for _ in jobs]

    def call(self, *words):
        return self.send(*words).read()

    def read(self):
        line = self.file.readline()
        if not line:
            raise EOFError
        kind, text = line[:1], line[1:-2].decode(errors="surrogateescape")
        if kind == b"_" or (kind == b"$" and text == "-1"):
            return None
        if kind == b"$":
            return self.file.read(int(text) + 2)[:-2].decode(errors="surrogateescape")
        if kind == b"*":
            return [self.read() for _ in range(int(text))]
        if kind == b"%":
            return {self.read(): self.read() for _ in range(int(text))}
        readers = {b"+": str, b"-": Error, b":": int, b"(": int, b",": float, b"#": "t".__eq__}
        return readers[kind](text)

    def close(self):
        self.file.close()
        self.socket.close()


class Daemon:
    """One `brood serve`, with its ini file, log and sockets in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.ini = folder / "brood.ini"
        self.socket = folder / "main.sock"
        self.program = BROKER
        self.process = None

    def configure(self, text):
        """Writes the ini file. Without a pool in `text`, it adds one on `self.socket`."""
        if "[pool:" not in text:
            text += "\n[pool:main]\nlisten = main.sock\nworkers = 2\n"
        self.ini.write_text(text)

    def start(self, text=None, wait=True, prefix=(), **options):
        if text is not None:
            self.configure(text)
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [*prefix, self.program, "serve", "-c", self.ini], stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, start_new_session=True, **options)
        if wait:
            wait_for(lambda: " is serving" in self.log() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()
        return self

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log(), f"{text!r} in the log")

    def command(self, name, *arguments, **options):
        return brood(name, "-c", self.ini, *arguments, **options)

    def status(self):
        result = self.command("status", "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def pool(self, name="main"):
        return next(pool for pool in self.status()["pools"] if pool["name"] == name)

    def workers(self, state=None, pool="main"):
        return [w for w in self.pool(pool)["workers"] if state in (None, w["state"])]

    def client(self, pool="main", **options):
        options = {"decode_responses": True, "socket_timeout": PATIENCE, **options}
        return redis.Redis(unix_socket_path=str(self.folder / f"{pool}.sock"), **options)

    def wire(self, pool="main"):
        return Wire(self.folder / f"{pool}.sock")

    def processes(self):
        """The living processes of the daemon's session."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return [pid for pid in pids if (fields := process_fields(pid))
                and fields[0] != "Z" and int(fields[3]) == self.process.pid]

    def stop(self):
        """Stops a daemon that still runs, and checks that it leaves nothing behind."""
        if not self.process:
            return
        try:
            if self.process.poll() is None:
                self.process.terminate()
                assert self.process.wait(2 * PATIENCE) == 0, self.log()
                assert not self.processes()
            wait_for(lambda: not self.processes(), "the daemon's processes to end")
            assert BROKER == BROOD or not re.search(SANITIZER_REPORT, self.log()), self.log()
        finally:
            for pid in self.processes():
                os.kill(pid, signal.SIGKILL)
