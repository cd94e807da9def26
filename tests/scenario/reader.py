"""Follows a page of the manual as its reader would, in a scratch folder.

A `console` block has commands after "$ ", each with its output, where "..." stands for any text, or
on a line of its own for any lines. An `sh` block has commands alone. Any other block is a file, and
the paragraph before it ends its last sentence with the file's name: the block replaces the file, or
extends it if that sentence says "add". A later command has to use each file.
"""
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, PATIENCE, ROOT, Daemon
from phps import WRAPPERS
from web import free_port

SUFFIXES = {"python": ".py", "php": ".php", "ini": ".ini", "json": ".json"}
BROODS_PLACES = r"(?<![\w./-])(?=/(etc|srv|run/brood|usr/lib/brood|usr/share/brood)\b)"
CHANGES_THE_MACHINE = r"\b(sudo|apt|apt-get|dpkg|systemctl|make|pip)\b"

MAKE = shlex.join(["make", "-s", "-C", str(ROOT), f"BUILD={BUILD}"])
SYSTEMD = BUILD / "unpacked/systemd"
# Debian's Python packages take the place of downloads.
VENV = "python3 -m venv --system-site-packages --without-pip"
# What runs in place of each command that would change the machine or use the network.
STAND_INS = {
    r"make (deb|packages)": rf"{MAKE} --dry-run \1",
    r"make( PHP_CONFIG=\S+)?": rf"{MAKE}\1",
    r"sudo make install( PHP_CONFIG=\S+)?":
        rf"{MAKE} install\1 DESTDIR=$MACHINE && $MACHINE/usr/local/bin/brood --version",
    r"sudo apt update": "apt-get update --print-uris",
    r"sudo apt install ([a-z0-9 .-]+)":
        r"set -- \1; test $(apt-cache show --no-all-versions $@ | grep -c ^Package:) = $#",
    r"sudo apt install \./build/deb/(\S+)_\*\.deb \./build/deb/(\S+)_\*\.deb":
        rf"for name in \1 \2; do grep -x Package:.$name '{ROOT}/debian/control'; done",
    r"(?:sudo )?python3 -m venv (\.venv|/srv/\S+)": rf"{VENV} \1",
    r"\.venv/bin/pip install ([a-z]+)": r".venv/bin/python -m pip install --no-index \1",
    r"sudo (install -D -m 644 -t /(?:etc|srv)/\S+ \S+|brood call .*)": r"\1",
    r"sudo systemctl reload brood": "brood reload -c $MACHINE/etc/brood/brood.ini >/dev/null",
    r"sudo systemctl daemon-reload":
        f"test -z \"$(LD_LIBRARY_PATH=$(echo '{SYSTEMD}'/usr/lib/*/systemd) SYSTEMD_UNIT_PATH="
        f"$MACHINE/etc/systemd/system:$MACHINE/usr/lib/systemd/system:"
        f"'{SYSTEMD}'/lib/systemd/system "
        f"'{SYSTEMD}'/usr/bin/systemd-analyze verify --man=no brood.service 2>&1 || echo failed)\"",
}


def blocks(page: str) -> Iterator[tuple[str, str, str]]:
    """Yields the prose before each block, its language and its text."""
    parts = re.split(r"(?ms)^```(\w*)\n(.*?)^```$", page)
    for prose in parts[::3]:
        assert not re.search(r"```|~~~|\n\n(    |\t)", prose), f"a block of no known form: {prose}"
    yield from zip(parts[::3], parts[1::3], parts[2::3])


def is_shown(output: str, shown: str) -> bool:
    return bool(re.fullmatch("".join(
        r"(.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()), output))


class Reader:
    """Works in `folder`. `machine` stands for the root folder, and has brood under usr/."""

    def __init__(self, folder: Path, machine: Path) -> None:
        self.home, self.machine = folder, machine
        self.folder = folder / "work"
        self.folder.mkdir()
        self.ports: dict[str, int] = {}
        self.unused: set[Path] = set()
        self.files: set[Path] = set()
        self.servers: list[Daemon] = []
        # On a terminal, curl shows no progress.
        (folder / ".curlrc").write_text("no-progress-meter\n")
        self.options = {"cwd": self.folder, "env": {
            "PATH": f"{machine}/usr/bin:{WRAPPERS}:{os.path.dirname(sys.executable)}:/usr/bin:/bin",
            "HOME": str(folder), "LANG": "C.UTF-8", "MACHINE": str(machine),
            "BROOD_BUILD": str(BUILD)}}

        self.service = Daemon(machine / "etc/brood")
        self.service.program = machine / "usr/bin/brood"
        for place in "etc/brood", "run/brood":
            (machine / place).mkdir(parents=True, exist_ok=True)
        self.service.start(self.localize((machine / "usr/share/brood/brood.ini").read_text()),
                           **self.options)

    def close(self) -> None:
        for daemon in *self.servers, self.service:
            daemon.stop()

    def localize(self, text: str) -> str:
        """Gives the text free ports, and the scratch machine's folders."""
        for port in set(re.findall(r"(?<=127\.0\.0\.1:)\d+", text)) - set(self.ports):
            self.ports[port] = free_port()
        text = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(self.ports[port[0]]), text)
        return re.sub(BROODS_PLACES, str(self.machine), text)

    def follow(self, page: str) -> None:
        for prose, language, text in blocks(page):
            if language == "sh":
                for command in text.splitlines():
                    self.type(command, "...")
            elif language == "console":
                before, *steps = re.split(r"(?m)^\$ ", text)
                assert not before, f"output without a command: {before}"
                for step in steps:
                    self.type(*step.split("\n", 1))
            else:
                self.save(prose, language, text)
        assert not self.unused, "no command uses these files"
        assert all(server.process.wait(PATIENCE) == 0 for server in self.servers)

    def save(self, prose: str, language: str, text: str) -> None:
        assert language in SUFFIXES, f"a block in no known language: {text}"
        sentence = re.split(r"\.\s", prose.strip())[-1]
        name = re.search(rf"`([\w./-]+\{SUFFIXES[language]})`:$", sentence)
        assert name, f"no file is named for this block: {text}"
        path = (self.folder / self.localize(name[1])).resolve()
        assert path.is_relative_to(self.folder) or path.is_relative_to(self.machine)
        assert path not in self.unused, "no command has used this file's last text"
        earlier = path.read_text() if re.search(r"(?i)\badd\b", sentence) else ""
        path.write_text(earlier + self.localize(text))
        self.files.add(path)
        self.unused.add(path)

    def note_use(self, text: str, files: set[Path]) -> None:
        """A command uses the files that it names, and those that they name or import for WSGI."""
        named = {path for path in files if re.search(rf"\b({path.name}\b|{path.stem}:)", text)}
        self.unused -= named
        for path in named:
            self.note_use(path.read_text(), files - named)

    def type(self, command: str, shown: str) -> None:
        print("$", command)
        if serve := re.fullmatch(r"brood serve -c (\S+) &", command):
            output = self.serve(serve[1])
        elif command == "sudo systemctl restart brood":
            self.service.stop()
            self.service.start(**self.options)
            output = ""
        else:
            command = self.make_safe(command)
            result = subprocess.run(["bash", "-eo", "pipefail", "-c", command],
                                    stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                                    stderr=subprocess.STDOUT, timeout=4 * PATIENCE, **self.options)
            output = result.stdout
            assert result.returncode == shown.startswith("ERR "), f"{command} said: {output}"
        assert is_shown(output, self.localize(shown)), f"{command} said: {output}"
        self.note_use(command, self.files)

    def make_safe(self, command: str) -> str:
        for pattern, stand_in in STAND_INS.items():
            if match := re.fullmatch(pattern, command):
                return re.sub(r"\\(\d)", lambda group: self.localize(match[int(group[1])] or ""),
                              stand_in)
        assert not re.search(CHANGES_THE_MACHINE, command), f"{command} needs a stand-in"
        return self.localize(command)

    def serve(self, ini: str) -> str:
        """Returns the log up to the line that the reader is told to wait for."""
        server = Daemon(self.home / f"server-{len(self.servers)}")
        server.folder.mkdir()
        server.program, server.ini = "brood", ini
        self.servers.append(server)
        log = server.start(**self.options).log()
        return log[:log.index(" is serving")] + " is serving\n"
