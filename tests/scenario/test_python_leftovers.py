"""What a Python build leaves open or running, and what a worker delivers at its end."""
import gzip
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from plugins import build_error, error_of, pool
from postgres import postgres
from pythons import VERSIONS, inline, pools, section, start


@pytest.fixture(scope="module")
def database():
    with postgres() as folder:
        yield folder


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_an_application_with_everything_left_open(daemon, folder, database, version):
    start(daemon, section(daemon, "application.py", version, postgres=database)
          + "[pool:main]\nlisten = main.sock\nworkers = 2\n"
          + "[pool:fresh]\nlisten = fresh.sock\nworkers = 2\nmax_jobs = 1\n")

    def use(name, numbers):
        wire = daemon.wire(name)
        for number in numbers:
            assert wire.pipeline([("query", number), ("wait", number), ("record", number)]) == [
                [number] * 4 + [1000, 42], number, "weights"]

    numbers = range(1, 25)
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(use, ["main", "fresh"] * 2, [numbers[i::4] for i in range(4)]))

    # As after a request, Django drops a connection that has failed.
    wire = daemon.wire()
    for _ in range(3):
        for lose, use_again, reply in [("lose_connection", ("query", 1), [1] * 4 + [1000, 42]),
                                       ("lose_connection_in_async", ("count_in_async",), 1000)]:
            assert error_of(wire.call(lose)).startswith("ERR OperationalError")
            assert wire.call(*use_again) == reply

    daemon.stop()
    for name in "journal", "audit":
        assert sorted((folder / name).read_text().split()) == sorted(["built", *map(str, numbers)])
    for number in numbers:
        assert (folder / f"delivered-{number}").read_text() == str(number)
        assert gzip.decompress((folder / f"own-{number}.gz").read_bytes()) == b"%d" % number
    assert "the build left" not in daemon.log()


@pytest.fixture
def collector():
    """Stands in for the servers of Sentry and OpenTelemetry. Yields its address and the bodies."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            bodies.append(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}", bodies
        server.shutdown()


def test_sentry_and_opentelemetry_deliver_everything_once(daemon, collector):
    address, bodies = collector
    start(daemon, section(daemon, "reporters.py", collector=address)
          + pools(main="", fresh="max_jobs = 1"), no_proxy="127.0.0.1")
    names = ["main-1", "main-2", "fresh-1", "fresh-2", "fresh-3"]
    for name in names:
        assert daemon.wire(name[:-2]).call("report", name) == name
    daemon.stop()
    for name in ["build", *names]:
        for kind in "event", "span":
            assert b"".join(bodies).count(f"{kind}-of-{name}.".encode()) == 1, (kind, name)


THREADED = """import threading
def poll():
    while True: sum(range(1000))
threading.Thread(target=poll, name="price-poller", daemon=%s).start()
@brood.job
def threads(): return [thread.name for thread in threading.enumerate()]
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_a_thread_is_refused_and_allowed_by_its_python_name(daemon, version):
    refusal = build_error(daemon, inline(daemon, THREADED % True, version) + pool())
    assert '"price-poller"' in refusal and 'jobs.py", line 4 in poll' in refusal
    start(daemon, "[daemon]\nallow_threads = price-*\n" + inline(daemon, THREADED % False, version)
          + pool(max_jobs=1))
    assert daemon.wire().pipeline([("threads",)] * 3) == [["MainThread"]] * 3
    daemon.stop()
    assert "exit_timeout" not in daemon.log() and "Warning" not in daemon.log()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_worker_waits_for_its_threads_and_one_bad_file_costs_no_other(daemon, folder, version):
    start(daemon, inline(daemon, """import threading
files = [open(name, "a") for name in ("first", "/dev/full", "last")]
def finish():
    threading.main_thread().join()
    for file in files: file.write("late")
@brood.job
def begin(): threading.Thread(target=finish).start()
""", version) + pool(max_jobs=1))
    assert daemon.wire().call("begin") is None
    daemon.stop()
    assert (folder / "first").read_text() == (folder / "last").read_text() == "late"
    assert "/dev/full" in daemon.log() and "No space left on device" in daemon.log()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_sandboxed_worker_reads_no_file_and_ends_cleanly(daemon, folder, version):
    start(daemon, inline(daemon, """import atexit, logging, tempfile
logging.basicConfig(filename="audit")
journal, scratch = open("journal", "a+"), tempfile.TemporaryFile()
atexit.register(brood.log, "atexit has run")
@brood.on_worker_start
def greet():
    global own
    own = open("own", "a")
    for file in journal, own: file.write("started ")
@brood.job
def read(path): return open(path).read()
@brood.job
def write(): logging.error("escaped")
""", version) + pool(sandbox="yes"))
    wire = daemon.wire()
    assert wire.call("read", "own") == "ERR PermissionError: [Errno 13] Permission denied: 'own'"
    assert "forbids the system call write" in error_of(wire.call("write"))
    daemon.wait_for_log('jobs.py", line 14 in write')
    assert error_of(wire.call("read", "own")).startswith("ERR")
    since = len(daemon.log())
    daemon.stop()
    assert "atexit has run" in daemon.log() and "forbids" not in daemon.log()[since:]
    assert (folder / "journal").read_text() == (folder / "own").read_text() == "started " * 2
    assert (folder / "audit").read_text() == ""
