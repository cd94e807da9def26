"""Temporary files and random devices that a Python build leaves open."""
from harness import wait_for
from plugins import pool

SCRIPT = """
import os, tempfile, brood
folder = tempfile.TemporaryDirectory(dir="scratch")
os.makedirs(folder.name + "/deep/er")
os.symlink(os.path.abspath("precious"), folder.name + "/link")
file = tempfile.NamedTemporaryFile(dir="scratch")
kept = tempfile.NamedTemporaryFile(dir="precious", delete=False)
device = open("/dev/urandom", "rb")
device.read(1)

@brood.job
def names(): return sorted(map(os.path.basename, [folder.name, file.name]))
@brood.job
def draw(): return device.read(8).hex()
"""


def start(daemon):
    (daemon.folder / "jobs.py").write_text(SCRIPT)
    for name in "scratch", "precious":
        (daemon.folder / name).mkdir()
    return daemon.start("[python:jobs]\nscript = jobs.py\ninterpreter = /usr/bin/python3\n"
                        + pool(max_jobs=1)).wire()


def test_temporary_files_last_as_long_as_their_master(daemon, folder):
    def present():
        return sorted(path.name for path in (folder / "scratch").iterdir())

    wire = start(daemon)
    first = wire.call("names")
    assert wire.call("names") == first == present()
    assert daemon.command("reload").returncode == 0
    second = wire.call("names")
    wait_for(lambda: present() == second, "the old master's files to go")
    assert daemon.command("check", "--build").returncode == 0
    assert present() == second
    daemon.stop()
    assert present() == [] and len(list((folder / "precious").iterdir())) == 3


def test_no_two_workers_read_the_same_random_bytes(daemon):
    assert len(set(start(daemon).pipeline([("draw",)] * 5))) == 5
