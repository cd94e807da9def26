import os
import tempfile
from pathlib import Path

import pytest
from harness import Daemon

os.environ["PATH"] = f"{Path(__file__).parent / 'bin'}:{os.environ['PATH']}"


@pytest.fixture
def folder():
    """A scratch folder whose path is short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="brood-test-") as path:
        yield Path(path)


@pytest.fixture
def daemon(folder):
    """A daemon for the test to start. It must stop cleanly and leave no process behind."""
    daemon = Daemon(folder)
    yield daemon
    if daemon.process:
        print(daemon.log()[-4000:])
    daemon.stop()
