"""The ways in which people install Python, and the Pythons that brood cannot use."""
import os

import pytest
from harness import BUILD, is_alive, wait_for
from plugins import pool, run
from pythons import inline, interpreter, start

INSPECTOR = """import os, subprocess, sys
def environment():
    return [*os.environ, *subprocess.check_output(["env", "-0"], text=True).split("\\0")]
during_the_build = environment()
@brood.job
def inspect():
    leaked = [each for each in during_the_build + environment()
              if each.startswith(("LD_PRELOAD", "BROOD_", "PYTHON"))
              and not each.startswith(("BROOD_BUILD", "BROOD_BROKER"))]  # the tests' own
    return sys.prefix, "%d.%d" % sys.version_info[:2], leaked
@brood.job
def pid(): return os.getpid()
"""


def inspector(daemon, command):
    inline(daemon, INSPECTOR)
    return "[python:jobs]\nscript = jobs.py\n" + (f"interpreter = {command}\n" if command else "")


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text("#!/bin/bash\n" + text)
    path.chmod(0o755)


def prefix_of(version):
    return str(interpreter(version).parents[1])


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14", "3.15"])
def test_a_virtual_environment(daemon, folder, version):
    run(interpreter(version), "-m", "venv", "--without-pip", folder / "my env")
    (folder / f"my env/lib/python{version}/site-packages/installed.py").touch()
    text = inspector(daemon, '"my env/bin/python"')
    inline(daemon, "import installed\n" + INSPECTOR)
    start(daemon, text + pool(max_jobs=1))
    assert daemon.wire().pipeline([("inspect",)] * 2) == [[f"{folder}/my env", version, []]] * 2
    assert ("each worker copies" in daemon.log()) == (version == "3.11")


@pytest.mark.parametrize("heap", ["hardened", "system"])
@pytest.mark.parametrize("command", [None, "python -I -X dev"])
def test_an_activated_conda_environment(daemon, command, heap):
    start(daemon, f"[daemon]\nheap = {heap}\n" + inspector(daemon, command) + pool(),
          PATH=f"{prefix_of('3.12')}/bin:{os.environ['PATH']}")
    assert daemon.wire().call("inspect") == [prefix_of("3.12"), "3.12", []]


def test_a_shim_chooses_the_version_by_the_folder_at_each_reload(daemon, folder):
    write_script(folder / "shims/python3",
                 f'version=$(cat .python-version)\nexec {BUILD}/python/$version/bin/python "$@"')
    (folder / ".python-version").write_text("3.12")
    start(daemon, inspector(daemon, None) + pool(), PATH=f"{folder}/shims:{os.environ['PATH']}")
    assert daemon.wire().call("inspect") == [prefix_of("3.12"), "3.12", []]
    (folder / ".python-version").write_text("3.14")
    assert daemon.command("reload").returncode == 0
    assert daemon.wire().call("inspect") == [prefix_of("3.14"), "3.14", []]


def test_a_talkative_wrapper_that_does_not_exec(daemon, folder):
    write_script(folder / "wrapper", f'seq 1000\n{interpreter("3.14")} "$@"\necho done')
    start(daemon, inspector(daemon, "./wrapper") + pool())
    assert daemon.wire().call("inspect") == [prefix_of("3.14"), "3.14", []]
    old_worker = daemon.wire().call("pid")
    assert daemon.command("reload").returncode == 0
    wait_for(lambda: not is_alive(old_worker))
    assert daemon.wire().call("inspect") == [prefix_of("3.14"), "3.14", []]
    daemon.process.kill()
    wait_for(lambda: not daemon.processes(), "the wrapper and all below it to end")


@pytest.mark.parametrize("command, words", [
    (BUILD / "python/3.10/bin/python", "is Python 3.10; brood needs CPython 3.11 or later"),
    (BUILD / "python/3.14t/bin/python", "is a free-threaded build; brood needs"),
    ("./pypy", "is pypy; brood needs CPython"),
    ("/bin/false", "does not answer as a Python does: it exited with status 1"),
    (".venv/bin/python", ".venv/bin/python"),
])
def test_a_python_that_will_not_do_is_named(daemon, folder, command, words):
    pypy = BUILD / "unpacked/pypy3/usr"
    library, = pypy.glob("lib/*/libpypy*")
    write_script(folder / "pypy", f'LD_LIBRARY_PATH={library.parent} {pypy}/bin/pypy3 "$@"')
    daemon.configure(inspector(daemon, command) + pool())
    for name in "check", "serve":
        result = daemon.command(name)
        assert result.returncode > 0 and words in result.stderr and "brood.ini:" in result.stderr


def test_a_later_python_works_without_the_walk(daemon, folder):
    (folder / "sitecustomize.py").write_text(
        "import sys\nsys.version_info = (3, 99, *sys.version_info[2:])")
    start(daemon, inline(daemon, "import sys\ndata = [[]]\n@brood.job\n"
                                 "def count(): return sys.getrefcount(data[0])", "3.15") + pool(),
          PYTHONPATH=folder)
    assert daemon.wire().call("count") < 10
    assert "does not know the objects of Python 3.99" in daemon.log()
