"""brood as a container runs it: configured from the environment, probed, and as PID 1."""
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BROOD, PATIENCE, brood, is_alive, wait_for

POOL = "[pool:main]\nlisten = main.sock\nworkers = 1\n"
AWKWARD = "a, \"b\" 'c' ; d # ${env:HOME} \\ e\n[pool:x]"
SETTINGS = """
local built = os.getenv("GREETING")
return {setting = brood.setting, getenv = os.getenv, built = function() return built end}
"""


def environment(**variables):
    return {**os.environ, **variables}


def test_a_variable_stays_text(daemon, folder):
    (folder / "s.lua").write_text(SETTINGS)
    daemon.start("[daemon]\nenvironment = A=${env:ODD}, B=2\n"
                 "[lua:s]\nscript = ${env:SCRIPT:-s.lua}\nplain = <${env:ODD}> ; a comment\n"
                 "quoted = '${env:ODD}'\nliteral = $${env:ODD} $HOME ${HOME} $$\n"
                 "default = ${env:UNSET:-x, y # z}\nempty = ${env:EMPTY:-filled}${env:EMPTY}\n"
                 "[program:words]\ncommand = printf <%s> ${env:ODD} ${env:UNSET:-p q}\n"
                 "[program:whole]\ncommand = \"printf <%s> ${env:ODD}\"\n"
                 "[pool:main]\nlisten = main.sock\nworkers = ${env:WORKERS}\n",
                 env=environment(ODD=AWKWARD, EMPTY="", WORKERS="3"))
    call = daemon.wire().call
    assert [call("setting", key) for key in ("plain", "quoted", "literal", "default", "empty")] == [
        f"<{AWKWARD}>", AWKWARD, "${env:ODD} $HOME ${HOME} $$", "x, y # z", "filled"]
    assert call("getenv", "A") == AWKWARD
    assert call("words") == f"<{AWKWARD}><p q>"
    assert call("whole") == f"<{AWKWARD}>"
    assert daemon.pool()["max_workers"] == 3


def test_environment_reaches_all_and_changes_no_expansion(daemon, folder):
    (folder / "s.lua").write_text(SETTINGS)
    (folder / "tools").mkdir()
    (folder / "tools/show").symlink_to("/usr/bin/env")
    daemon.start(f"[daemon]\nenvironment = GREETING=\"hi, ${{env:GREETING}}\", LATE=1 TZ=UTC, "
                 f"PATH={folder}/tools:${{env:PATH}}\n"
                 "[lua:s]\nscript = s.lua\nfirst = ${env:GREETING}\nlate = ${env:LATE:-unset}\n"
                 "[program:show]\ncommand = show\n" + POOL,
                 env=environment(GREETING="you", TZ="Asia/Tokyo", SECRET="s"))
    call = daemon.wire().call

    def check():
        assert [call("setting", "first"), call("setting", "late")] == ["you", "unset"]
        assert call("built") == call("getenv", "GREETING") == "hi, you"
        shown = call("show").splitlines()
        assert [line for line in shown if line.startswith(("GREETING=", "TZ=", "SECRET="))] == [
            "GREETING=hi, you", "TZ=UTC"]

    check()
    os.kill(daemon.status()["master"]["pid"], signal.SIGKILL)
    daemon.wait_for_log("generation 2 is serving")
    check()
    assert daemon.command("reload").returncode == 0
    check()


@pytest.mark.parametrize("line, cause", [
    ("metrics = ${env:UNSET}", '"metrics" needs the environment variable UNSET, which is not set'),
    ("metrics = ${env:UNSET", "write ${env:NAME} or"),
    ("metrics = ${env:}", "write ${env:NAME} or"),
    ("metrics = ${env:A:-${env:B}}", "no variable in the default"),
    ("max_clients = ${env:HOME}", "must be a whole number"),
    ("environment = A=1,2", 'with quotes around a comma or a space, not "2"'),
    ("environment = A=1, A=2", "sets A twice"),
    ("environment = BROOD_HEAP=system", "brood sets BROOD_HEAP itself"),
    ("k" * 300 + " = 1", "the key is longer than"),
])
def test_a_bad_value_names_its_cause(daemon, line, cause):
    daemon.configure(f"[daemon]\n{line}\n[program:cat]\ncommand = cat\n")
    result = daemon.command("check")
    assert result.returncode == 1 and "brood.ini:2: " in result.stderr and cause in result.stderr


def test_only_what_every_inih_has_is_used():
    for program in BROOD, BROOD.parent / "lib/brood/libbroodmaster.so":
        names = subprocess.check_output(["nm", "-D", "-j", program], text=True).split()
        assert [name for name in names if name.startswith("ini_")] == ["ini_parse_stream"]


def test_brood_config_is_the_default_file(daemon, folder):
    daemon.start("[program:cat]\ncommand = cat\n")
    named = environment(BROOD_CONFIG=str(daemon.ini))
    assert brood("call", "cat", "hello", env=named).stdout.strip() == "hello"
    assert brood("call", "-s", daemon.socket, "ping", env=named).returncode == 0
    assert "none.ini" in brood("check", "-c", folder / "none.ini", env=named).stderr


def test_timeouts_of_call_and_health(daemon):
    daemon.start("[program:cat]\ncommand = cat\n")
    assert daemon.command("call", "--timeout", "1m", "cat", "x").returncode == 0
    assert daemon.command("call", "--timeout", "soon", "cat", "x").returncode == 2
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        call = daemon.command("call", "--timeout", "50ms", "cat", "x")
        health = daemon.command("health", "--timeout", "50ms")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert (call.returncode, health.returncode) == (124, 1)
    assert "gave up waiting after 0.05 s" in call.stderr


# Makes every mount read-only, leaves /proc and one folder for sockets, drops its capabilities as a
# container's runtime does, and becomes the command.
ENTRY = """
import ctypes, os, struct, subprocess, sys
libc = ctypes.CDLL(None)
subprocess.run(["mount", "--bind", sys.argv[1], sys.argv[1]], check=True)
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, READ_ONLY, PR_CAPBSET_DROP = 442, -100, 0x8000, 1, 24
for path, flags, add, remove in [("/", AT_RECURSIVE, READ_ONLY, 0), ("/proc", 0, 0, READ_ONLY),
                                 (sys.argv[1], 0, 0, READ_ONLY)]:
    assert libc.syscall(MOUNT_SETATTR, AT_FDCWD, path.encode(), flags,
                        struct.pack("4Q", add, remove, 0, 0), ctypes.c_size_t(32)) == 0
for capability in range(64):
    libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
PR_CAP_AMBIENT, CLEAR_ALL = 47, 4
assert libc.prctl(PR_CAP_AMBIENT, CLEAR_ALL, 0, 0, 0) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
SERVICE = """
import os, subprocess, time
import brood

data = brood.setting("data")
while not os.path.exists(data):
    time.sleep(0.005)
with open(data) as file:
    number = int(file.read())

@brood.job
def add(more: int) -> int:
    return number + more

@brood.job
def writable() -> list[str]:
    return [path for path in ("/", "/tmp", "/var/tmp", "/dev/shm", ".") if os.access(path, os.W_OK)]

@brood.job
def orphan() -> None:
    subprocess.run(["sh", "-c", "true &"])
"""


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_as_pid_1_on_a_read_only_root(daemon, folder):
    (folder / "run").mkdir()
    (folder / "service.py").write_text(SERVICE)
    daemon.configure("[python:service]\nscript = service.py\ndata = ${env:DATA}\n"
                     "interpreter = ${env:PYTHON}\n"
                     "[pool:main]\nlisten = ${env:RUN}/main.sock\nworkers = ${env:WORKERS:-1}\n")
    variables = environment(BROOD_CONFIG=str(daemon.ini), DATA=str(folder / "data"), WORKERS="2",
                            RUN=str(folder / "run"), PYTHON=sys.executable)

    def command(*words):
        return brood(*words, env=variables)

    def await_health(status, words):
        def says_so():
            assert daemon.process.poll() is None, daemon.log()
            result = command("health")
            return result.returncode == status and words in result.stdout
        wait_for(says_so, f"health to say {words!r}")

    def put_data(text):
        (folder / "new").write_text(text)
        (folder / "new").rename(folder / "data")

    assert command("health").returncode == 1
    with open(folder / "log", "w") as log:
        daemon.process = subprocess.Popen(
            ["unshare", "--map-current-user", "--keep-caps", "--mount", "--pid", "--kill-child",
             "--mount-proc", sys.executable, "-c", ENTRY, folder / "run",
             daemon.program, "serve"],
            env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    await_health(1, "[pool:main] cannot serve: the dataset is being built")
    put_data("40")
    await_health(0, "ok")
    assert daemon.status()["broker"]["pid"] == 1 and daemon.pool()["max_workers"] == 2
    assert command("call", "add", 2).stdout == "42\n"
    assert daemon.client("run/main").execute_command("writable") == []
    assert command("call", "orphan").returncode == 0

    put_data("spoilt")
    assert command("reload").returncode == 1
    assert command("health").returncode == 0
    [broker] = children(daemon.process.pid)
    wait_for(lambda: len(children(broker)) == 1, "the failed master to be reaped")
    os.kill(children(broker)[0], signal.SIGKILL)
    await_health(1, "invalid literal for int()")
    put_data("50")
    await_health(0, "ok")
    assert command("call", "add", 2).stdout == "52\n"
    wait_for(lambda: [is_alive(pid) for pid in children(broker)] == [True], "no zombie to be left")

    os.kill(broker, signal.SIGTERM)
    assert daemon.process.wait(PATIENCE) == 0
    assert command("health").returncode == 1 and not list((folder / "run").iterdir())
