"""A PostgreSQL of the tests' own, on a Unix socket in a scratch folder."""
import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, wait_for
from plugins import run

PROGRAMS = BUILD / "unpacked/postgresql-15/usr/lib/postgresql/15/bin"


@contextlib.contextmanager
def postgres():
    """Yields the socket's folder. The user and the database are both named postgres."""
    with tempfile.TemporaryDirectory(prefix="brood-test-") as path:
        data, log = Path(path, "data"), Path(path, "log")
        as_user = []
        if os.geteuid() == 0:
            # It refuses to be root, and the checkout may be in a folder that only root can enter.
            as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                       "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
            os.chown(path, 65534, 65534)
        run(*as_user, PROGRAMS / "initdb", "--no-sync", "--no-locale", "--encoding=UTF8",
            "--auth=trust", "--username=postgres", data, cwd=path)
        with log.open("w") as output:
            server = subprocess.Popen(
                [*as_user, PROGRAMS / "postgres", "-D", data, "-k", path, "-h", "", "-F",
                 "-c", "jit=off"], cwd=path, stdout=output, stderr=output)
        try:
            wait_for(lambda: "ready to accept" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield Path(path)
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(PATIENCE)
