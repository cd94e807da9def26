"""The servers that brood is measured beside, each set up for speed: no logs, nothing saved."""
import os
import socket
import sys

import redis
from datasets import FEW_KEYS, NAME, rows_file
from harness import BUILD
from measure import OUTPUT, SOURCES, timed
from servers import rate, spawn, start_server

SCRIPTS = SOURCES / "peers"
ENVIRONMENT = {**os.environ, "KEYS": str(FEW_KEYS)}


def unpacked(package):
    """The root of a Debian package that would start a service if it were installed."""
    return BUILD / "unpacked" / package


class Redis:
    def __init__(self, bench, kind=None, count=0):
        """`kind` and `count` name the rows to load."""
        self.address = bench.folder() / "redis.sock"
        # redis-tools holds the one program, which takes its role from its name.
        self.process = start_server(
            bench, self.address,
            ["redis-server", "--port", 0, "--unixsocket", self.address, "--save", "",
             "--maxclients", 11000, "--tcp-backlog", 4096, "--latency-tracking", "no",
             "--enable-debug-command", "yes"], executable="redis-check-rdb")
        self.client = bench.enter_context(redis.Redis(unix_socket_path=str(self.address)))
        if kind:
            self.pipe(kind, count)

    def pipe(self, kind, count):
        """Returns the seconds that `redis-cli --pipe` takes."""
        with open(rows_file(f"{kind}.resp", count)) as commands:
            seconds, output = timed(["redis-cli", "-s", self.address, "--pipe"], stdin=commands)
        assert f"errors: 0, replies: {count}\n" in output, output
        return seconds

    def load_functions(self):
        self.client.execute_command("FUNCTION", "LOAD", (SCRIPTS / "redis.lua").read_text())
        self.client.execute_command("FCALL", "fill", 0, FEW_KEYS)


class Prefork:
    """A server of one lookup among FEW_KEYS. Each kind sets `process`, `address`, and the `words`
    and `options` for the load client."""

    def lookups(self, **options):
        return rate(self.address, *self.words, keys=FEW_KEYS, expect=NAME,
                    **{**self.options, **options})


class Uwsgi(Prefork):
    """A connection keeps its worker, so `workers` must be at least the number of connections."""

    def __init__(self, bench, workers):
        self.address = bench.folder() / "uwsgi.sock"
        self.words, self.options = ["/?{}"], {"protocol": "http"}
        # By default the plugin answers only modifier 6, and collects garbage after each request.
        self.process = start_server(
            bench, self.address,
            ["uwsgi-core", "--plugin", "lua51", "--lua", SCRIPTS / "uwsgi.lua", "--master",
             "--workers", workers, "--http11-socket", self.address, "--disable-logging",
             "--remap-modifier", "6:0", "--set", "lua-gc-freq=1000"], env=ENVIRONMENT)


class PhpFpm(Prefork):
    """As with uWSGI, a connection keeps its worker."""

    def __init__(self, bench, workers, max_requests=0):
        folder = bench.folder()
        self.address = folder / "fpm.sock"
        script = folder / "lookup.php"
        self.words = [script, "{}"]
        self.options = {"protocol": "fastcgi", "reconnect": int(max_requests == 1)}

        # OPcache keeps a literal array in shared memory, so no request builds or copies it.
        keys = rows_file("keys", FEW_KEYS).read_text().split()
        values = ",".join(f"{key}=>'{NAME.format(key)}'" for key in keys)
        script.write_text(f"<?php echo [{values}][getenv('QUERY_STRING')];")
        (folder / "fpm.conf").write_text(
            f"[global]\nerror_log = {folder}/fpm.log\nlog_level = error\n"
            f"[www]\nlisten = {self.address}\npm = static\npm.max_children = {workers}\n"
            f"pm.max_requests = {max_requests}\npm.status_path = /status\n")
        root = unpacked("php8.2-fpm")
        settings = [f"zend_extension={next(root.glob('usr/lib/php/*/opcache.so'))}",
                    "opcache.validate_timestamps=0", "opcache.file_update_protection=0",
                    "expose_php=0", "max_execution_time=0"]
        self.process = start_server(
            bench, self.address,
            [root / "usr/sbin/php-fpm8.2", "--nodaemonize", "--allow-to-run-as-root", "-n",
             "-y", folder / "fpm.conf", *(f"-d{setting}" for setting in settings)])


class Gearman(Prefork):
    """gearmand has no Unix sockets, so it listens on loopback."""

    def __init__(self, bench, workers):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.address = spare.getsockname()[1]
        self.words, self.options = ["lookup", "{}"], {"protocol": "gearman"}
        self.process = start_server(
            bench, self.address,
            [unpacked("gearman-job-server") / "usr/sbin/gearmand", "--listen=127.0.0.1",
             f"--port={self.address}", "--threads=0", "--backlog=1024",
             "--log-file=stderr", "--verbose=FATAL", "--pid-file=gearmand.pid"])
        for _ in range(workers):
            spawn(bench, [OUTPUT / "gearman_worker", self.address, FEW_KEYS])


class Gunicorn(Prefork):
    """Its sync workers take a connection for each job, and still outrun its threaded ones."""

    def __init__(self, bench, workers):
        self.address = bench.folder() / "gunicorn.sock"
        self.words = ["/?{}"]
        self.options = {"protocol": "http", "reconnect": 1}
        self.process = start_server(
            bench, self.address,
            [sys.executable, "-B", "-m", "gunicorn", "--workers", workers,
             "--bind", f"unix:{self.address}", "--preload", "--pythonpath", SCRIPTS,
             "--worker-tmp-dir", "/dev/shm", "wsgi"], env=ENVIRONMENT)
