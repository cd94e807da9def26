"""A WSGI application with no framework. The path names a view, and the query has its arguments.

A mark is a file that a view makes, and a gate is one that it waits for.
"""
import gzip
import hashlib
import io
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qsl

TEXT = [("Content-Type", "text/plain")]
VERSION = Path("version").read_text().strip() if Path("version").exists() else ""
PERIOD = bytes(range(251))
seen = []
kept = []


def pattern(size, start=0):
    return (PERIOD * (size // 251 + 2))[start % 251:][:size]


def wait(gate):
    while gate and not os.path.exists(gate):
        time.sleep(0.002)


def leave(mark):
    if mark:
        with open(mark, "a") as file:
            file.write("x")


def go_wrong(how):
    if how == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if how == "hang":
        wait("never")
    if how == "exit":
        sys.exit(3)
    if how == "raise":
        raise LookupError("a secret cause")


def hello(environ, start, text="hello", mark="", gate="", how=""):
    leave(mark)
    wait(gate)
    go_wrong(how)
    start("200 OK", TEXT)
    return [text.encode()]


def state(environ, start):
    start("200 OK", TEXT)
    return [json.dumps({"pid": os.getpid(), "version": VERSION, "seen": seen[:3]}).encode()]


def show(environ, start, **_):
    start("200 OK", TEXT)
    return [json.dumps({k: v for k, v in environ.items() if isinstance(v, str)}).encode()]


def echo(environ, start):
    start("200 OK", TEXT)
    return [environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))]


def digest(environ, start):
    total = hashlib.sha256()
    while block := environ["wsgi.input"].read(1 << 16):
        total.update(block)
    start("200 OK", TEXT)
    return [total.hexdigest().encode()]


def lines(environ, start):
    body = environ["wsgi.input"]
    parts = [body.readline(), body.readline(2), body.read(3), next(iter(body)), *body.readlines()]
    start("200 OK", TEXT)
    return [b"|".join([*parts, body.read(1)])]


def stream(environ, start, size="10", part="65536", length="", gate="", how="", closed=""):
    """After the first part it waits at the gate, and then goes wrong or on."""
    size, part = int(size), int(part)
    start("200 OK", TEXT + [("Content-Length", str(size))] * bool(length))
    try:
        for done in range(0, size, part):
            yield pattern(min(part, size - done), done)
            wait(gate)
            go_wrong(how)
            if how == "short":
                return
    finally:
        leave(closed)


def whole(environ, start, size):
    start("200 OK", TEXT)
    return [pattern(int(size))]


def custom(environ, start, status="200 OK", headers="[]", body=""):
    start(status, [tuple(header) for header in json.loads(headers)])
    return [body.encode()]


class Closable:
    def __init__(self, how, closed, gate, how_closed):
        self.how, self.closed, self.gate, self.how_closed = how, closed, gate, how_closed

    def __iter__(self):
        go_wrong(self.how)
        yield b"body"

    def close(self):
        wait(self.gate)
        leave(self.closed)
        go_wrong(self.how_closed)


def closable(environ, start, closed, how="", gate="", how_closed=""):
    start("200 OK", [*TEXT, ("Content-Length", "4")])
    return Closable(how, closed, gate, how_closed)


def recover(environ, start, first):
    start("200 OK", [*TEXT, ("X-Dropped", "yes")])
    yield first.strip("-").encode()
    try:
        go_wrong("raise")
    except LookupError:
        start("503 Not Now", TEXT, sys.exc_info())
    yield b"sorry"


def write(environ, start, gate="", closed=""):
    """With `closed`, it writes until that fails."""
    send = start("200 OK", TEXT)
    kept.append(send)
    send(b"one")
    wait(gate)
    try:
        while closed:
            send(PERIOD)
    finally:
        leave(closed)
    send(b"two")
    return [b"three"]


def misuse(environ, start, how):
    if how == "old-write":
        kept[-1](b"stale")
    if how == "swallowed":
        try:
            start("200 OK", [("X-Split", "a\nb")])
        except ValueError:
            pass
    elif how != "no-start":
        start("200 OK", TEXT)
    if how == "twice":
        start("200 OK", TEXT)
    return {"text": ["text"], "none": None}.get(how, [b"body"])


def file(environ, start, size, kind="plain", skip="0", length=""):
    data = pattern(int(size))
    source = io.BytesIO() if kind == "memory" else tempfile.TemporaryFile()
    source.write(gzip.compress(data) if kind == "gzip" else data)
    source.seek(0)
    source = gzip.GzipFile(fileobj=source, mode="rb") if kind == "gzip" else source
    source.read(int(skip))
    kept.append(source)
    start("200 OK", TEXT + [("Content-Length", length)] * bool(length))
    return environ["wsgi.file_wrapper"](source, 4096)


def last_file_is_closed(environ, start):
    return hello(environ, start, str(kept[-1].closed))


def application(environ, start):
    seen.append(f"{environ['wsgi.url_scheme']} {environ.get('HTTP_HOST')} {environ['PATH_INFO']}")
    view = globals().get((environ["PATH_INFO"] + "/").split("/")[1], show)
    return view(environ, start, **dict(parse_qsl(environ["QUERY_STRING"])))
