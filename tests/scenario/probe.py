"""Daemons that serve modules/probe.c."""
import os

from harness import MODULES, Error, wait_for


def settings(values):
    return "".join(f"{key} = {value}\n" for key, value in values.items())


def ini(module=None, daemon=None, extra="", **pool):
    """An ini file with [pool:main], whose settings are the keyword arguments."""
    if "max_workers" not in pool:
        pool.setdefault("workers", 2)
    return (f"[daemon]\n{settings(daemon or {})}"
            f"[module:probe]\npath = {MODULES}/probe.so\n{settings(module or {})}"
            f"[pool:main]\n{settings({'listen': 'main.sock', **pool})}{extra}")


def write(daemon, name, text=""):
    """Replaces a file of the daemon's folder in one step."""
    (daemon.folder / "new").write_text(f"{text}\n")
    os.replace(daemon.folder / "new", daemon.folder / name)


def lines(daemon, name):
    path = daemon.folder / name
    return path.read_text().split() if path.exists() else []


def marks(daemon):
    """The tags of the `mark` and `bad` jobs that have started, once for each start."""
    return lines(daemon, "marks")


def occupy(daemon, tag="held", gate="gate", pool="main"):
    """A connection whose job runs until the file `gate` exists."""
    wire = daemon.wire(pool).send("mark", tag, gate)
    wait_for(lambda: tag in marks(daemon), f"job {tag} to start")
    return wire


def is_error(reply, *parts):
    """Whether it is an error that begins with the first part and has the others."""
    return (isinstance(reply, Error) and reply.startswith(parts[0])
            and all(part in reply for part in parts))


def failing_forks(daemon):
    """An environment in which fork fails while the file `no-fork` exists."""
    return {**os.environ, "LD_PRELOAD": str(MODULES / "fork_fault.so"),
            "FORK_FAULT": str(daemon.folder / "no-fork")}
