"""Runs the C programs of tests/scenario/heap."""
import os
import re
import resource
import signal
import subprocess

from harness import PATIENCE

POLICIES = ["lazy", "eager", "opt-out"]


def run(*command, **environment):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=4 * PATIENCE,
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))


def output_of(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def assert_aborts(result, message):
    assert result.returncode == -signal.SIGABRT, result.stderr
    assert re.fullmatch(f"brood heap: {message} 0x[0-9a-f]+\n", result.stderr)
