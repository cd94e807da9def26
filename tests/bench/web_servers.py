"""brood and the usual WSGI servers, on one Python, each serving an application in sites/."""
import functools
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from datasets import settings
from harness import ROOT, Daemon, process_fields
from measure import OUTPUT, SOURCES, Bench, timed
from servers import load, start_brood, start_server

APPLICATIONS = SOURCES / "sites"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(APPLICATIONS), "PYTHONDONTWRITEBYTECODE": "1"}


@functools.cache
def programs() -> Path:
    timed([ROOT / ".ci/conda", OUTPUT / "http", "python=3.12", "flask", "granian", "uwsgi",
           "gunicorn"])
    return OUTPUT / "http/bin"


class Setting(NamedTuple):
    server: str
    workers: int
    connections: int
    threads: int = 1

    def __str__(self) -> str:
        return (f"{self.server}, workers: {self.workers}, "
                + (f"threads: {self.threads}, " if self.threads > 1 else "")
                + f"connections: {self.connections}")


class Server:
    """`application` is a module. Without one, brood serves jobs, and its peers do so in bare.py."""

    def __init__(self, bench: Bench, setting: Setting, application: str | None = "bare",
                 tcp: bool = False, logs: bool = False, **limits: str) -> None:
        self.setting, self.application, self.limits = setting, application, limits
        folder = bench.folder()
        self.log = folder / "access.log" if logs else None
        self.address: Path | int = folder / "web.sock"
        if tcp:
            with socket.create_server(("127.0.0.1", 0)) as spare:
                self.address = spare.getsockname()[1]
        self.tcp, self.listen = tcp, f"127.0.0.1:{self.address}" if tcp else self.address
        self.daemon: Daemon | None = None
        if setting.server == "brood":
            self.daemon = start_brood(bench, self.ini(), env=ENVIRONMENT)
            self.pid = self.daemon.process.pid
        else:
            command: Callable[[], list[object]] = getattr(self, setting.server.lower())
            name = f"{application or 'bare'}:application"
            self.pid = start_server(bench, self.address, [*command(), name], env=ENVIRONMENT).pid

    def ini(self) -> str:
        source, serves = (({"wsgi": self.application}, {"application": "web"}) if self.application
                          else ({"module": "as_jobs"}, {"protocol": "http"}))
        if self.log:
            serves["access_log"] = self.log
        return ("[daemon]\n" + settings(**self.limits)
                + "[python:web]\n" + settings(interpreter=programs() / "python", **source)
                + "[pool:main]\n" + settings(listen=self.listen, workers=self.setting.workers,
                                             **serves))

    def granian(self) -> list[object]:
        return [programs() / "granian", "--interface", "wsgi", "--http", 1, "--no-ws", "--workers",
                self.setting.workers, "--blocking-threads", self.setting.threads,
                "--port" if self.tcp else "--uds", self.address,
                *["--access-log"] * bool(self.log)]

    def uwsgi(self) -> list[object]:
        """A connection keeps its worker, so there must be as many of those."""
        return [programs() / "uwsgi", "--master", "--workers", self.setting.workers,
                "--http11-socket", self.listen, "--tcp-nodelay", "--need-app",
                *(["--logto", self.log] if self.log else ["--disable-logging"]), "--module"]

    def gunicorn(self) -> list[object]:
        return [programs() / "gunicorn", "--workers", self.setting.workers, "--threads",
                self.setting.threads, "--bind", self.listen if self.tcp else f"unix:{self.listen}",
                "--preload", "--worker-tmp-dir", "/dev/shm", "--no-control-socket",
                *["--access-logfile", self.log] * bool(self.log)]

    def load(self, *words: object, **options: object) -> dict[str, float]:
        """gunicorn's sync workers keep no connection alive."""
        closes = self.setting.server == "gunicorn" and self.setting.threads == 1
        return load(self.address, *words, **{
            "protocol": "http", "connections": self.setting.connections, "keys": 1000,
            "reconnect": int(closes), **options})

    def processes(self) -> list[int]:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return [pid for pid in pids if (fields := process_fields(pid))
                and fields[0] != "Z" and int(fields[3]) == self.pid]
