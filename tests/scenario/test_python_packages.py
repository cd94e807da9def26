"""Real packages, used by the build and then by its jobs."""
import pytest
from plugins import run
from pythons import VERSIONS, pools, section, start

POOLS = {"main": "", "fresh": "max_jobs = 1", "eager": "rekey = eager", "plain": "rekey = opt-out"}


@pytest.mark.parametrize("variables", [{}, {"OMP_NUM_THREADS": "2"}], ids=["default", "threaded"])
def test_the_scientific_packages(daemon, variables):
    # A sandboxed worker cannot start threads.
    settings = POOLS if variables else {**POOLS, "jail": "sandbox = yes"}
    start(daemon, section(daemon, "science.py") + pools(**settings), **variables)
    for name in settings:
        wire = daemon.wire(name)
        wire.call("HELLO", 3)
        assert wire.pipeline([("compute",)] * 2) == [{
            "product": 1200, "solved": 150, "sparse": 300, "boosted": [True, False], "topic": "sky",
            "sold": {"Köln": 4, "Oslo": 2}, "query": ["Oslo", "Köln"], "path": [3, 4, 5, 6]}] * 2
        if name in POOLS:
            assert wire.call("vote") == [True, False]
    if not variables:
        assert daemon.wire().call("validate") == 1
    daemon.stop()
    assert "Traceback" not in daemon.log() and "exit_timeout" not in daemon.log()


@pytest.mark.parametrize("version", VERSIONS)
def test_the_standard_library(daemon, folder, version):
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
        "-addext", "subjectAltName=DNS:localhost", "-keyout", "key.pem", "-out", "key.pem",
        cwd=folder)
    start(daemon, section(daemon, "standard.py", version) + pools(main="", fresh="max_jobs = 1"))
    for name in "main", "fresh":
        wire = daemon.wire(name)
        for job, reply in [
                (("stock", "nails"), [7]), (("over_tls", "hello"), "hello"),
                (("shell", "yes | head -1; exit 3"), [3, "y\n"]),
                (("shell_in_async", "echo hi"), [0, "hi\n"]),
                (("in_processes", "fork"), [16, 81]), (("in_processes", "forkserver"), [2, 3]),
                (("in_processes", "spawn"), [2, 3]), (("in_executor",), 4),
                (("fork", "return"), 0), (("fork", "exit"), 5), (("fork", "raise"), 1)]:
            assert wire.call(*job) == reply, job
    assert len(set(daemon.wire("fresh").pipeline([("secret",)] * 10))) == 10
    daemon.stop()
    assert daemon.log().count("Traceback") == 2, "those of the children that raised"
    assert "Warning" not in daemon.log() and "random generator" not in daemon.log()
