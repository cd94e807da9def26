"""sandbox_read, sandbox_scratch and sandbox_allow, and `sandbox = learn`, which finds them."""
import os
import re
from pathlib import Path

import pytest
import pythons
from harness import MODULES, wait_for
from plugins import build_error, error_of, pool

PRISONER = f"[module:prisoner]\npath = {MODULES}/prisoner.so\n"
JOBS = """
import os, socket, tempfile, threading
tempfile.gettempdir()
journal = open("journal", "ab", buffering=0)

@brood.job
def run(code):
    return eval(code)

@brood.job
def scribble():
    with tempfile.TemporaryDirectory() as folder, open(folder + "/note", "w+") as note:
        note.write("kept")
        note.seek(0)
        return note.read()

@brood.job
def in_a_thread():
    found = []
    thread = threading.Thread(target=found.append, args=[7])
    thread.start()
    thread.join()
    return found
"""


def learned(daemon):
    """The last value that the log gives for each setting."""
    return dict(re.findall(r"the sandbox needs: (\w+) = (.*)", daemon.log()))


def start(daemon, **settings):
    for name in ("open/a.txt", "odd, name;1.txt", "secret.txt"):
        (daemon.folder / name).parent.mkdir(exist_ok=True)
        (daemon.folder / name).write_text(name)
    return pythons.start(daemon, pythons.inline(daemon, JOBS, "3.11") + pool(**settings)).wire()


def test_a_job_has_its_paths_and_no_others(daemon, folder):
    wire = start(daemon, sandbox="yes", sandbox_read="open", sandbox_scratch="yes")
    (folder / "open/link").symlink_to(folder / "secret.txt")
    assert wire.call("run", "open('open/a.txt').read()") == "open/a.txt"
    assert wire.call("scribble") == "kept"
    for code in ["open('secret.txt')", "open('open/link')", "os.listdir('.')", "open('new', 'w')",
                 "open('open/a.txt', 'a')", "os.unlink('open/a.txt')", "os.mkdir('open/new')",
                 "os.rename('secret.txt', os.environ['TMPDIR'] + '/mine')",
                 "os.listdir(os.environ['TMPDIR'] + '/..')", "os.chmod('secret.txt', 0)"]:
        assert "PermissionError" in error_of(wire.call("run", code)), code
    assert "Bad file descriptor" in error_of(wire.call("run", "journal.write(b'forged')"))
    for code, call in [("socket.socket(socket.AF_UNIX)", "socket"),
                       ("os.utime('secret.txt')", "utimensat"),
                       ("os.open('open/a.txt', os.O_RDONLY | os.O_TRUNC)", "openat")]:
        assert re.match(f"CRASHED.*forbids the system call .*{call}", wire.call("run", code))
    assert (folder / "open/a.txt").read_text() and not (folder / "journal").read_text()


def test_a_scratch_folder_goes_with_its_worker(daemon):
    wire = start(daemon, sandbox="yes", sandbox_scratch="yes")
    first = Path(wire.call("run", "tempfile.mkdtemp()")).parent
    assert first.is_dir() and error_of(wire.call("run", "os.abort()")).startswith("CRASHED")
    second = Path(wire.call("run", "tempfile.mkdtemp()")).parent
    wait_for(lambda: not first.exists())
    assert second.is_dir() and second.parent == first.parent
    daemon.stop()
    assert not second.parent.exists()


def test_what_learn_prints_is_enough(daemon, folder):
    jobs = [("run", "open('odd, name;1.txt').read()"), ("run", "open('open/a.txt').read()"),
            ("scribble",), ("in_a_thread",), ("run", "os.getppid() > 0"),
            ("run", "journal.write(b'x')")]
    replies = ["odd, name;1.txt", "open/a.txt", "kept", [7], 1, 1]
    wire = start(daemon, sandbox="learn", max_jobs=1)
    assert wire.pipeline(jobs) == replies
    assert wire.call("run", "open('open/new', 'w').write('x')") == 1
    daemon.wait_for_log(f"no sandbox lets a job write to {folder.resolve()}/open;")
    daemon.stop()
    settings = learned(daemon)
    assert "getppid" in settings["sandbox_allow"] and "openat" not in settings["sandbox_allow"]

    wire = start(daemon, sandbox="yes", **settings)
    assert wire.pipeline(jobs) == replies
    assert "PermissionError" in error_of(wire.call("run", "open('secret.txt')"))


def test_allowing_a_call_that_takes_a_path_opens_no_path(daemon, folder):
    daemon.start(PRISONER + pool(sandbox="yes", sandbox_allow="openat, mkdirat socket"))
    wire = daemon.wire()
    assert wire.pipeline([("attempt", call, folder / "new") for call in ("openat", "mkdirat")]) == [
        -1, -1]
    assert wire.call("attempt", "socket", "") > 0


def test_a_thread_that_landlock_would_miss_stops_the_worker(daemon):
    hook = ("import threading\n@brood.on_worker_start\ndef begin():\n"
            "    threading.Thread(target=threading.Event().wait, daemon=True).start()\n")
    daemon.start(pythons.inline(daemon, JOBS + hook, "3.11")
                 + pool(sandbox="yes", sandbox_scratch="yes"), wait=False)
    daemon.wait_for_log("has left a thread running")
    daemon.process.terminate()
    daemon.process.wait()


@pytest.mark.parametrize("settings, words", [
    ({"sandbox": "yes", "sandbox_allow": "getpid, opne"}, 'not "opne"'),
    ({"sandbox": "yes", "sandbox_read": "absent"}, "absent: No such file"),
    ({"sandbox_scratch": "yes"}, 'add "sandbox = yes"'),
])
def test_a_wrong_setting_is_named(daemon, settings, words):
    assert words in build_error(daemon, PRISONER + pool(**settings))


def test_without_landlock_only_a_pool_that_needs_it_is_refused(daemon):
    old_kernel = {**os.environ, "LD_PRELOAD": str(MODULES / "no_landlock.so")}
    daemon.configure(PRISONER + pool(sandbox="yes", sandbox_scratch="yes"))
    result = daemon.command("serve", env=old_kernel)
    assert result.returncode == 1 and "[pool:main] needs Landlock" in result.stderr
    daemon.configure(PRISONER + pool(sandbox="yes"))
    assert daemon.command("check", "--build", env=old_kernel).returncode == 0


def test_learn_finds_what_the_kernel_needs_to_start_a_program(daemon, folder):
    (folder / "three").write_text("#! /bin/sh -e\nexit 3\n")
    (folder / "three").chmod(0o755)
    job = "run", "os.waitpid(os.posix_spawn('three', ['three'], {}), 0)[1] >> 8"
    assert start(daemon, sandbox="learn").call(*job) == 3
    daemon.stop()
    assert start(daemon, sandbox="yes", **learned(daemon)).call(*job) == 3


def test_starting_a_program_is_reported_in_words(daemon):
    wire = start(daemon, sandbox="yes")
    assert re.match("CRASHED.*forbids the system call clone3",
                    wire.call("run", "os.system('true')"))
    daemon.wait_for_log('jobs.py", line 9 in run')
    assert re.match("CRASHED.*a system call that a sandbox forbids",
                    wire.call("run", "os.posix_spawn('/bin/true', ['true'], {})"))
