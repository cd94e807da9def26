"""How many generations are alive, and which release a rebuild finds."""
import os
import shutil
import signal
import subprocess

import pytest
from harness import BROOD, wait_for
from probe import ini, occupy, write

TABLE = "[table:t]\nfile = {}\nkey = k\n[pool:main]\nlisten = {}\nworkers = 1\n"


def test_a_reload_waits_until_the_generation_before_the_last_has_drained(daemon):
    write(daemon, "data", 1)
    daemon.start(ini({"data": "data"}))
    held = occupy(daemon)
    write(daemon, "data", 2)
    assert daemon.command("reload").returncode == 0
    reload = subprocess.Popen([BROOD, "reload", "-c", daemon.ini], stdout=subprocess.DEVNULL)
    wait_for(lambda: "waits for generation 1" in daemon.log() or reload.poll() is not None)
    write(daemon, "data", 3)
    assert daemon.wire().call("tag", "x") == "x 2"
    assert [item["generation"] for item in daemon.status()["generations"]] == [1, 2]
    write(daemon, "gate")
    assert held.read() == "held 1" and reload.wait() == 0
    assert daemon.wire().call("tag", "x") == "x 3"


def point(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def rebuild(daemon):
    before = daemon.status()
    os.kill(before["master"]["pid"], signal.SIGKILL)
    wait_for(lambda: daemon.status()["generation"] > before["generation"])


@pytest.mark.parametrize("ini_path, file, target", [
    ("current/brood.ini", "rows.csv", "{}"),
    ("brood.ini", "current/rows.csv", "{}"),
    ("brood.ini", "current", "{}/rows.csv"),
], ids=["the ini file's folder", "a file's folder", "a file"])
def test_a_rebuild_keeps_to_the_release_in_force_until_a_reload(daemon, ini_path, file, target):
    for release in ("blue", "green"):
        (daemon.folder / release).mkdir()
        (daemon.folder / release / "rows.csv").write_text(f"k,v\na,{release}\n")
        (daemon.folder / release / "brood.ini").write_text(TABLE.format(file, daemon.socket))
    shutil.copy(daemon.folder / "blue/brood.ini", daemon.folder)
    point(daemon.folder / "current", target.format("blue"))
    daemon.ini = daemon.folder / ini_path
    wire = daemon.start().wire()
    point(daemon.folder / "current", target.format("green"))
    rebuild(daemon)
    assert wire.call("HGET", "t:a", "v") == "blue"
    assert daemon.command("reload").returncode == 0
    rebuild(daemon)
    assert wire.call("HGET", "t:a", "v") == "green"
