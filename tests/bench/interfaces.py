"""One job as it is called through each interface, and the daemons that serve such jobs."""
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import phps
from datasets import lua_jobs, pool, settings
from harness import BROOD, Daemon, wait_for
from measure import HTTP, RESP, SHELL, SOURCES, Bench, timed
from servers import load, start_brood
from sites.json_jobs import LINE, make_records
from web_servers import programs

ALL = RESP, HTTP, SHELL
PHP_SCRIPTS = SOURCES / "php_scripts"
FIRST_KEY = "10000000"
# Features that more than one suite measures.
ECHO, STATUS = "Jobs: an echo of 4 KiB / 1 MiB", "Service: status of 4 / 200 workers"


class Job:
    """In the arguments and in `ending`, {} is a random key. The reply ends with `ending`, and as
    JSON with `closing` after that."""

    def __init__(self, bench: Bench, name: str, arguments: list[object], ending: object,
                 closing: str = "") -> None:
        self.name, self.folder = name, bench.folder()
        self.ending, self.json_ending = str(ending), f"{ending}{closing}\n"
        self.words = [self.word("argument", each if isinstance(each, str) else json.dumps(each))
                      for each in arguments]
        self.body = self.word("body", json.dumps(arguments, ensure_ascii=False))

    def word(self, name: str, text: str) -> str:
        """A long text is too much for a command line, and goes by way of a file."""
        if len(text) < 1000:
            return text
        (self.folder / name).write_text(text)
        return f"@{self.folder / name}"

    def over_resp(self, address: Path) -> tuple[list[object], dict[str, object]]:
        """The words and options of the load client, as are the next two."""
        return [address, self.name, *self.words], {"expect": self.ending}

    def over_http(self, address: Path) -> tuple[list[object], dict[str, object]]:
        return ([address, f"/jobs/{self.name}", self.body, "Content-Type: application/json"],
                {"protocol": "http", "expect": self.json_ending})

    def over_fastcgi(self, address: Path, script: Path) -> tuple[list[object], dict[str, object]]:
        return ([address, script, self.name, self.body],
                {"protocol": "fastcgi", "expect": self.json_ending})

    def load(self, daemon: Daemon, interface: str, **options: object) -> dict[str, float]:
        words, own = (self.over_resp(daemon.socket) if interface == RESP
                      else self.over_http(daemon.folder / "web.sock"))
        return load(*words, **own, **options)

    def from_shell(self, daemon: Daemon) -> float:
        """The seconds of a whole run of `brood call`."""
        files = [part for word in self.words if word[0] == "@" for part in ("-f", word[1:])]
        words = [word.replace("{}", FIRST_KEY) for word in self.words if word[0] != "@"]
        seconds, output = timed([BROOD, "call", "-s", daemon.socket, "--json", *files, self.name,
                                 *words], text=False)
        assert output.endswith(self.json_ending.replace("{}", FIRST_KEY).encode()), output[-99:]
        return seconds

    def seconds(self, daemon: Daemon, interface: str, calls: int) -> float:
        """The median of some calls."""
        if interface == SHELL:
            return statistics.median(self.from_shell(daemon) for _ in range(calls))
        return self.load(daemon, interface, jobs=calls)["p50_us"] / 1e6


class Value(NamedTuple):
    """A kind of argument or reply, for the jobs of sites/json_jobs.py and values.php."""
    name: str
    unit: str
    sizes: tuple[int, int]
    job: Callable[[Bench, int], Job]


VALUES = [
    Value("an argument of prose", "lines", (2, 1250),
          lambda bench, lines: Job(bench, "length", [LINE * lines], len(LINE) * lines)),
    Value("an argument of records", "records", (3, 1000),
          lambda bench, count: Job(bench, "count", [make_records(count)], count)),
    Value("many int arguments", "ints", (3, 1000),
          lambda bench, count: Job(bench, "total", list(range(count)), sum(range(count)))),
    Value("a reply of prose", "lines", (2, 10_000),
          lambda bench, lines: Job(bench, "prose", [lines], "end", '"')),
    Value("a reply of records", "records", (3, 2000),
          lambda bench, count: Job(bench, "records", [count], "end", '"]')),
    Value("a reply of floats", "floats", (3, 10_000),
          lambda bench, count: Job(bench, "floats", [count], "end", '"]')),
]


def pools(workers: int) -> str:
    return pool(workers=workers) + pool("web", workers=workers, protocol="http")


def python_section() -> str:
    """Its daemon needs web_servers.ENVIRONMENT."""
    return "[python:jobs]\n" + settings(interpreter=programs() / "python", module="as_jobs")


def php_section(script: str) -> str:
    return "[php:jobs]\n" + settings(script=PHP_SCRIPTS / script, ini=phps.WEB_INI,
                                     interpreter=f"{phps.interpreter('8.2')} -dpost_max_size=0")


def php_site(workers: int) -> str:
    return php_section("site.php") + pool(workers=workers, application="jobs", max_jobs=0)


def start_observed(bench: Bench, workers: int = 2, names: int = 1) -> Daemon:
    """A daemon with metrics on metrics.sock, in which `names` jobs have each been called."""
    daemon = start_brood(bench, "[daemon]\nmetrics = metrics.sock\n"
                         + lua_jobs("names.lua", count=names) + pool(workers=workers))
    assert daemon.wire().pipeline([(f"job{n}",) for n in range(names)]) == list(range(names))
    wait_for(lambda: len(daemon.workers("idle")) == workers, "the workers to start")
    return daemon
