"""What the tests and benchmarks of PHP share: the interpreters, php-fpm, and a web's visitor."""
import contextlib
import email.parser
import http.client
import os
import re
import shutil
import socket
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, PATIENCE, ROOT, Daemon, wait_for

SCRIPTS = Path(__file__).parent / "php"
WRAPPERS = Path(__file__).parent / "bin"
VERSIONS = ["8.2", "8.5"]
WEB_INI = BUILD / "unpacked/php8.2-cli/usr/lib/php/8.2/php.ini-production"


def interpreter(version: str) -> Path:
    assert (BUILD / f"lib/brood/php/{version}").exists(), "`make test-phps` builds the extensions"
    return WRAPPERS / "php" if version == "8.2" else BUILD / "php85/bin/php"


def section(daemon: Daemon, script: str, version: str = "8.2", **settings: object) -> str:
    """Copies a script to the daemon's folder, and returns its section of the ini file."""
    if not (daemon.folder / script).exists():
        shutil.copy(SCRIPTS / script, daemon.folder)
    settings = {"script": script, "interpreter": interpreter(version), **settings}
    return "[php:main]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())


def inline(daemon: Daemon, text: str, version: str = "8.2", **settings: object) -> str:
    (daemon.folder / "inline.php").write_text(f"<?php {text}")
    return section(daemon, "inline.php", version, **settings)


def place(script: str, mark: str) -> re.Pattern[str]:
    """How PHP or brood names the line of the script that ends with the comment `mark`."""
    lines = (SCRIPTS / script).read_text().splitlines()
    number, = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
    return re.compile(rf"{re.escape(script)}(:| on line |\(){number}\b")


def copy_example(name: str, folder: Path, pool: str = "") -> str:
    """Returns its ini file's text for the tests' PHP, with further lines for its pool."""
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("storage", "var", "*.sock*"))
    (folder / ".env").write_text(f"APP_KEY={'k' * 32}\n")
    return (folder / "brood.ini").read_text().replace(
        "script =", f"interpreter = {interpreter('8.2')}\nini = {WEB_INI}\nscript =") + pool


@contextlib.contextmanager
def php_fpm(folder: Path, workers: int, *options: str) -> Iterator[Path]:
    """Runs Debian's php-fpm, and gives its socket."""
    address, conf = folder / "fpm.sock", folder / "fpm.conf"
    conf.write_text(f"[global]\nerror_log = {folder}/fpm.log\n[www]\nlisten = {address}\n"
                    f"pm = static\npm.max_children = {workers}\n")
    process = subprocess.Popen([WRAPPERS / "php-fpm", "--nodaemonize", "--allow-to-run-as-root",
                                "-y", conf, "-c", WEB_INI, *options], stdin=subprocess.DEVNULL,
                               env={**os.environ, "BROOD_BUILD": str(BUILD)})
    try:
        wait_for(lambda: (folder / "fpm.log").exists()
                 and "ready to handle" in (folder / "fpm.log").read_text(), "php-fpm")
        yield address
    finally:
        process.terminate()
        process.wait()


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def header(self, name: str) -> str | None:
        return dict(self.headers).get(name)


def connect(address: Path) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(str(address))
    return client


class Visitor:
    """Asks over HTTP, on one connection, and keeps cookies."""

    def __init__(self, address: Path) -> None:
        self.address = address
        self.cookies: dict[str, str] = {}
        self.connection = http.client.HTTPConnection("site.test")
        self.connection.connect = lambda: setattr(self.connection, "sock", connect(address))

    def cookie(self) -> str:
        return "; ".join(map("=".join, self.cookies.items()))

    def ask(self, target: str, body: bytes | None = None, method: str = "",
            **headers: str) -> Response:
        """In a header's name, an underscore stands for a hyphen."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if self.cookies:
            headers["Cookie"] = self.cookie()
        response = self.exchange(method or ("GET" if body is None else "POST"), target, headers,
                                 body)
        self.cookies.update(value.partition(";")[0].split("=", 1)
                            for name, value in response.headers if name.lower() == "set-cookie")
        return response

    def exchange(self, method: str, target: str, headers: dict[str, str],
                 body: bytes | None) -> Response:
        self.connection.request(method, target, body, headers)
        reply = self.connection.getresponse()
        return Response(reply.status, reply.getheaders(), reply.read())


class FpmVisitor(Visitor):
    """Asks php-fpm, as a web server does that sends every path to `script`."""
    BEGIN, END, PARAMETERS, INPUT, OUTPUT = 1, 3, 4, 5, 6
    HEADER = struct.Struct(">BBHHBx")

    def __init__(self, address: Path, script: Path) -> None:
        super().__init__(address)
        self.script = script

    def record(self, kind: int, data: bytes) -> bytes:
        return self.HEADER.pack(1, kind, 1, len(data), 0) + data

    def stream(self, kind: int, data: bytes) -> bytes:
        pieces = [data[at:at + 60000] for at in range(0, len(data), 60000)]
        return b"".join(self.record(kind, piece) for piece in [*pieces, b""])

    def exchange(self, method: str, target: str, headers: dict[str, str],
                 body: bytes | None) -> Response:
        variables = {
            "REQUEST_METHOD": method, "REQUEST_URI": target, "SERVER_PROTOCOL": "HTTP/1.1",
            "QUERY_STRING": target.partition("?")[2], "SCRIPT_FILENAME": str(self.script),
            "SCRIPT_NAME": f"/{self.script.name}", "HTTP_HOST": "site.test",
            "HTTP_ACCEPT_ENCODING": "identity",
            **({} if body is None else {"CONTENT_LENGTH": str(len(body))}),
            **{"HTTP_" * (name != "Content-Type") + name.upper().replace("-", "_"): value
               for name, value in headers.items()}}
        pairs = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31)
                         + (name + value).encode("latin-1") for name, value in variables.items())
        output, kind = b"", 0
        with connect(self.address) as client, client.makefile("rb") as replies:
            client.sendall(self.record(self.BEGIN, b"\0\1" + bytes(6))
                           + self.stream(self.PARAMETERS, pairs)
                           + self.stream(self.INPUT, body or b""))
            while kind != self.END:
                _, kind, _, size, padding = self.HEADER.unpack(replies.read(self.HEADER.size))
                output += replies.read(size + padding)[:size * (kind == self.OUTPUT)]
        head, _, content = output.partition(b"\r\n\r\n")
        fields = email.parser.BytesHeaderParser().parsebytes(head)
        return Response(int(fields.get("Status", "200")[:3]),
                        [field for field in fields.items() if field[0] != "Status"], content)
