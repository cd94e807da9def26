"""Applications under the unit: what it stops, how that is told, and what the drop-in allows."""
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import MODULES
from installed import run
from plugins import resp3
from service import EXAMPLES

SCRIPT = Path("/etc/brood/application.py")
SECTION = f"[python:application]\nscript = {SCRIPT}\n"
OUTSIDE = 7001  # a port on which a test listens

# Code that the unit stops, and the options that do so.
READS_HOME = "open('/home/shared.txt')", ["ProtectHome"]
WRITES_STATE = "open(f'/var/lib/{unit}/state', 'w')", ["ProtectSystem"]
CONNECTS = (f"socket.create_connection(('127.0.0.1', {OUTSIDE}))",
            ["PrivateNetwork", "RestrictAddressFamilies"])
COMPILES = ("mmap.mmap(-1, 1, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)", ["MemoryDenyWriteExecute"])
READS_TMP = "open('/tmp/shared.txt')", ["PrivateTmp"]
WRITES_ELSEWHERE = "open('/srv/state', 'w')", ["ProtectSystem"]


@pytest.fixture(scope="module", autouse=True)
def surroundings():
    for folder in "/home", "/tmp":
        Path(folder, "shared.txt").touch(0o644)
    Path("/var/lib/brood").mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", OUTSIDE)):
        yield


def blamed(service):
    """The options that a reload's error names, or None if the reload succeeds."""
    result = subprocess.run(["brood", "reload", "-s", service.control], capture_output=True,
                            text=True)
    print(result.stderr)
    options = re.findall(r"\b([A-Z]\w+)= ", result.stderr)
    assert ("application.conf" in result.stderr) == bool(options)
    return options if result.returncode else None


def blamed_for(service, code):
    SCRIPT.write_text(f"import brood, mmap, os, socket\nunit = {service.name!r}\n{code}\n")
    return blamed(service)


def start_empty(service):
    SCRIPT.write_text("")
    return service.serve(SECTION).start()


def test_a_failure_names_the_option_that_caused_it(service):
    start_empty(service)
    for code, options in READS_HOME, WRITES_STATE, CONNECTS, COMPILES, READS_TMP:
        assert blamed_for(service, code) == options
    assert blamed_for(service, f"brood.on_worker_start(lambda: {CONNECTS[0]})") == CONNECTS[1]
    assert blamed_for(service, "open('/etc/shadow')") == []
    assert blamed_for(service, "open('/srv/missing')") == []

    service.serve("[table:shared]\nfile = /tmp/shared.txt\nkey = id\n")
    assert blamed(service) == ["PrivateTmp"]
    # As in a virtual environment that was made from pyenv's Python.
    shutil.copy("/usr/bin/python3", "/home/python3")
    Path("/srv/python3").symlink_to("/home/python3")
    service.serve(f"{SECTION}interpreter = /srv/python3\n")
    assert blamed(service) == ["ProtectHome"]


@pytest.mark.parametrize("tenant", [None, "shop"])
def test_the_drop_in_allows_what_applications_need_and_no_more(services, record_property, tenant):
    service = start_empty(services(tenant).as_application())
    needs = [code for code, _ in (READS_HOME, WRITES_STATE, CONNECTS, COMPILES)]
    needs.append("open(os.path.expanduser('~/cache'), 'w')")
    assert blamed_for(service, "\n".join(needs)) is None
    for code, options in READS_TMP, WRITES_ELSEWHERE:
        assert blamed_for(service, code) == options
    # These fail as they would under the options that the drop-in has lifted.
    for code in ("open('/home/missing')", "socket.create_connection(('127.0.0.1', 1))",
                 "os.setuid(0)"):
        assert blamed_for(service, code) == []
    report = run("systemd-analyze", "security", "--threshold=25", f"{service.name}.service")
    record_property("exposure with the drop-in", report.splitlines()[-1])


def test_the_model_is_served_from_a_virtual_environment_in_a_home(service):
    home = shutil.copytree(EXAMPLES / "model", Path("/home/model"))
    run("python3", "-m", "venv", "--system-site-packages", "--without-pip", home / ".venv")
    service.serve(f"[python:model]\nscript = {home}/model.py\n"
                  f"interpreter = {home}/.venv/bin/python\ntrees = 20\n")
    wire = resp3(service.as_application().start())
    assert wire.call("predict", 5.0, 3.4, 1.5, 0.2) == {"species": "setosa", "probability": 1}
    assert wire.call("predict.many", "[[7.2, 3.1, 6.1, 2.2]]")[0]["species"] == "virginica"
    assert "trained 20 trees" in service.journal()
    worker = Path("/proc", str(service.status()["pools"][0]["workers"][0]["pid"]))
    assert (worker / "cmdline").read_text().startswith(f"{home}/.venv/bin/python\0")
    assert "\nUid:\t0\t" not in (worker / "status").read_text()


@pytest.mark.parametrize("kind, reply", [("files", "record-1 record-2 record-0 less 01"),
                                         ("event loop", "f one two piped 111 0 1"),
                                         ("thread", "from the thread, threads: 1")])
def test_each_worker_has_what_the_build_left(service, kind, reply):
    # The module writes beside its ini file, so that folder must be writable.
    service.ini = Path("/var/lib/brood/brood.ini")
    service.ini.with_name("records").write_text("record-0record-1record-2")
    run("chown", "-R", "brood:", service.ini.parent)
    service.drop_in("service", "test.conf", "[Service]\nStateDirectory=brood\nExecStart=\n"
                    f"ExecStart=brood serve -c {service.ini}\n")
    service.serve(f"[module:m]\npath = {MODULES}/leftovers.so\nleaves = {kind}\n"
                  + "thread = flusher\n" * (kind == "thread"),
                  {"allow_threads": "flusher"}, max_jobs=1).start()
    assert service.wire().pipeline([("use",)] * 3) == [reply] * 3
    assert service.status()["generations"][0]["shared_bytes"] > 0
    assert service.systemctl("stop") == 0
    assert service.show("Result") == "success"
