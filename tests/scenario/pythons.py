"""What the tests of Python jobs share: the interpreters, and the scripts under python/."""
import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, Daemon

SCRIPTS = Path(__file__).parent / "python"
VERSIONS = ["3.11", "3.12", "3.14"]

# Users have bytecode caching and buffering on.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def interpreter(version):
    path = Path("/usr/bin/python3") if version == "3.11" else BUILD / f"python/{version}/bin/python"
    assert path.exists(), f"{path} is missing; `make test-pythons` installs it"
    return path


def section(daemon, script, version="3.14", **settings):
    """Copies a script to the daemon's folder, and returns its section of the ini file."""
    shutil.copy(SCRIPTS / script, daemon.folder)
    settings = {"script": script, "interpreter": interpreter(version), **settings}
    return "[python:jobs]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())


def inline(daemon, text, version="3.14"):
    (daemon.folder / "jobs.py").write_text("import brood\n" + text)
    return f"[python:jobs]\nscript = jobs.py\ninterpreter = {interpreter(version)}\n"


def pools(**settings):
    """A pool of one worker for each keyword, whose value has further lines for it."""
    return "".join(f"[pool:{name}]\nlisten = {name}.sock\nworkers = 1\n{lines}\n"
                   for name, lines in settings.items())


def start(daemon, text, **variables):
    return daemon.start(text, env={**ENVIRONMENT, **variables})


@contextlib.contextmanager
def shared_daemon():
    """A daemon for a fixture that several tests use."""
    with tempfile.TemporaryDirectory(prefix="brood-test-") as path:
        daemon = Daemon(Path(path))
        try:
            yield daemon
        finally:
            daemon.stop()


def place(script, mark):
    """How a Python stack names the line of the script that ends with the comment `mark`."""
    lines = (SCRIPTS / script).read_text().splitlines()
    number, = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
    return re.compile(rf'{re.escape(script)}", line {number}\b')
