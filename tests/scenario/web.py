"""What the tests of HTTP share: a strict client, curl, and daemons that serve python/views.py."""
import contextlib
import json
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass

from harness import PATIENCE, wait_for
from probe import settings
from pythons import SCRIPTS, interpreter

RESERVED = []


def free_port():
    """A port that stays bound, so that only a server which is told of it can have it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    RESERVED.append(holder)
    return holder.getsockname()[1]


def request(target, method="GET", body=None, version="1.1", **headers):
    """The bytes of a request. An underscore in a keyword stands for a hyphen."""
    headers = {"Host": "example.org", **headers}
    if body is not None:
        headers["Content-Length"] = len(body)
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"{method} {target} HTTP/{version}\r\n{lines}\r\n".encode("latin-1") + (body or b"")


def chunked(*pieces):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


@dataclass
class Response:
    status: int
    phrase: str
    headers: list
    body: bytes = b""

    def __getitem__(self, name):
        """The value of the one header with this name, or None."""
        values = [value for key, value in self.headers if key.lower() == name.lower()]
        assert len(values) <= 1, self.headers
        return values[0] if values else None

    def json(self):
        return json.loads(self.body)


class Visitor:
    """A connection to a port on loopback or to a path. It raises EOFError for half a response."""

    def __init__(self, address):
        is_tcp = isinstance(address, int)
        self.socket = socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX)
        self.socket.connect(("127.0.0.1", address) if is_tcp else str(address))
        self.socket.settimeout(PATIENCE)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def take(self, size):
        if len(data := self.file.read(size)) < size:
            raise EOFError
        return data

    def line(self):
        if not (line := self.file.readline()).endswith(b"\r\n"):
            raise EOFError(line)
        return line[:-2].decode("latin-1")

    def head(self):
        status, phrase = re.fullmatch(r"HTTP/1\.[01] (\d{3}) (.*)", self.line()).groups()
        headers = [line.partition(":")[::2] for line in iter(self.line, "")]
        return Response(int(status), phrase, [(name, value.strip()) for name, value in headers])

    def chunk(self):
        data = self.take(int(self.line(), 16))
        assert self.line() == ""
        return data

    def body(self, response):
        if response["Transfer-Encoding"]:
            assert (response["Transfer-Encoding"], response["Content-Length"]) == ("chunked", None)
            return b"".join(iter(self.chunk, b""))
        length = response["Content-Length"]
        return self.take(int(length)) if length else self.file.read()

    def read(self, method="GET"):
        response = self.head()
        if method != "HEAD" and response.status not in (100, 204, 304):
            response.body = self.body(response)
        return response

    def ask(self, target, method="GET", body=None, **options):
        return self.send(request(target, method, body, **options)).read(method)

    def is_closed(self):
        """Waits for the next byte, or for the end."""
        try:
            return self.file.read(1) == b""
        except ConnectionResetError:
            return True


def fetch(address, *arguments, **options):
    with Visitor(address) as visitor:
        return visitor.ask(*arguments, **options)


def curl(address, target, *options):
    """Its exit status, the response's status and the body."""
    where = ([f"http://127.0.0.1:{address}{target}"] if isinstance(address, int)
             else ["--unix-socket", address, f"http://example.org{target}"])
    result = subprocess.run(
        ["curl", "-q", "-sS", "--noproxy", "*", "-w", "%{http_code}", *options, *where],
        capture_output=True, timeout=PATIENCE)
    return result.returncode, int(result.stdout[-3:]), result.stdout[:-3]


@contextlib.contextmanager
def server(address, *command, **options):
    """Runs another program's server, from when it listens."""
    def is_listening():
        assert process.poll() is None, f"{command[0]} has ended"
        with contextlib.suppress(ConnectionError, FileNotFoundError), Visitor(address):
            return True

    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        wait_for(is_listening, f"{command[0]} to listen")
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)


def views(daemon, version="3.11", **values):
    """Copies views.py to the daemon's folder, and returns its section of the ini file."""
    shutil.copy(SCRIPTS / "views.py", daemon.folder)
    values = {"wsgi": "views:application", "interpreter": interpreter(version), **values}
    return f"[python:site]\n{settings(values)}"


def pool(name="main", port=None, **values):
    """A pool for views.py, with one worker and at NAME.sock unless it is told otherwise."""
    values = {"listen": f"127.0.0.1:{port}" if port else f"{name}.sock", "application": "site",
              **({} if "max_workers" in values else {"workers": 1}), **values}
    return f"[pool:{name}]\n{settings({k: v for k, v in values.items() if v is not None})}"


def pattern(size):
    """The bytes that views.py sends. Their period is a prime, so a misplaced piece shows."""
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def await_mark(daemon, name):
    wait_for((daemon.folder / name).exists, f"the mark {name}")


def spilled(daemon):
    return daemon.status()["broker"]["spilled_bytes"]


def assert_at_rest(daemon):
    """Waits until the broker holds no connection, file or byte for any client."""
    def holds_nothing():
        status = daemon.status()
        broker = status["broker"]
        return (not any(pool["connections"] or pool["queued"] for pool in status["pools"])
                and broker["buffered_bytes"] < 100 and not broker["spilled_bytes"])
    wait_for(holds_nothing, "the broker to let go of its clients")
