"""What HTTP clients see of crashes, time-outs, overload, full disks, reloads and stops."""
import contextlib
import hashlib
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MODULES, PATIENCE, wait_for
from nginx import nginx
from probe import write
from pythons import shared_daemon, start
from test_systemd import listen, passing
from web import (Visitor, assert_at_rest, await_mark, curl, fetch, free_port, pattern, pool,
                 request, spilled, views)

PROBE = f"[module:probe]\npath = {MODULES}/probe.so\n"
LARGE = 16 << 20  # more than the kernel buffers for a socket


def sha256(data):
    return hashlib.sha256(data).hexdigest().encode()


@pytest.fixture(scope="module")
def site():
    with shared_daemon() as daemon, contextlib.ExitStack() as stack:
        unix, tcp = daemon.folder / "main.sock", free_port()
        start(daemon, "[daemon]\nmax_spill = 1M\nmax_total_spill = 3M\n" + views(daemon)
              + pool(workers=2) + pool("tcp", tcp) + pool("narrow", max_queue=1)
              + pool("brief", workers=2, timeout="1500ms") + pool("hasty", client_timeout="200ms"))
        daemon.routes = {"unix": unix, "tcp": tcp}
        for name, address in list(daemon.routes.items()):
            daemon.routes[f"nginx, {name}"] = stack.enter_context(nginx(address))
            daemon.routes[f"nginx 1.0, {name}"] = stack.enter_context(nginx(address, True))
        yield daemon
        stack.close()
        assert_at_rest(daemon)


@pytest.mark.parametrize("name, how, status, body, cause", [
    ("main", "crash", 502, b"Bad Gateway\n", "SIGSEGV"),
    ("brief", "hang", 504, b"Gateway Timeout\n", "timeout")])
def test_a_crash_or_a_time_out_fails_that_request_alone(site, name, how, status, body, cause):
    visitors = [Visitor(site.folder / f"{name}.sock") for _ in range(8)]
    for i, visitor in enumerate(visitors):
        visitor.send(b"".join(request(f"/hello?text={i}.{j}&how={how * ((i, j) == (3, 5))}")
                              for j in range(10)))
    for i, visitor in enumerate(visitors):
        with visitor:
            for j in range(10):
                response = visitor.read()
                assert (response.status, response.body) == (
                    (status, body) if (i, j) == (3, 5) else (200, b"%d.%d" % (i, j)))
    line, = (line for line in site.log().splitlines() if f"[pool:{name}] job GET /hello:" in line)
    assert cause in line


def test_overload_fails_only_the_request_that_finds_no_room(site):
    address = site.folder / "narrow.sock"
    with Visitor(address) as running, Visitor(address) as waiting, Visitor(address) as late:
        running.send(request("/hello?mark=running&gate=room"))
        await_mark(site, "running")
        waiting.send(request("/hello"))
        wait_for(lambda: site.pool("narrow")["queued"])
        response = late.ask("/hello?mark=late", "POST", pattern(1500000))
        assert (response.status, response["Retry-After"], response.body) == (
            503, "1", b"Service Unavailable\n")
        (site.folder / "room").touch()
        assert running.read().status == waiting.read().status == late.ask("/hello").status == 200
    assert not (site.folder / "late").exists()


# An HTTP/1.0 client of nginx is left out, since nginx has no way to tell it.
@pytest.mark.parametrize("route, version", [
    ("unix", "1.1"), ("unix", "1.0"), ("tcp", "1.1"), ("tcp", "1.0"), ("nginx, unix", "1.1"),
    ("nginx, tcp", "1.1"), ("nginx 1.0, unix", "1.1"), ("nginx 1.0, tcp", "1.1")])
@pytest.mark.parametrize("length", ["", "1"], ids=["no length", "a length"])
def test_a_response_that_fails_midway_never_looks_whole(site, route, version, length):
    def get(how):
        return curl(site.routes[route], f"/stream?size=200000&length={length}&how={how}",
                    f"--http{version}")

    assert get("") == (0, 200, pattern(200000))
    for how in ["raise", "crash", *["short"] * bool(length)]:
        error, status, body = get(how)
        assert error in (18, 52, 56) or (status in (500, 502) and pattern(100) not in body)


def test_a_stream_that_times_out_is_cut_short(site):
    with pytest.raises(EOFError):
        fetch(site.folder / "brief.sock", "/stream?how=hang")


def test_a_killed_broker_leaves_no_response_that_looks_whole(daemon):
    port = free_port()
    start(daemon, views(daemon) + pool(port=port))
    with Visitor(port) as visitor:
        visitor.send(request("/stream?gate=never", version="1.0")).head()
        daemon.process.kill()
        daemon.process.wait()
        with pytest.raises(ConnectionResetError):
            visitor.file.read()


# ---- Bodies in files ----

def test_past_max_spill_the_worker_waits_and_its_time_does_not_run(site):
    address = site.folder / "brief.sock"
    with Visitor(address) as slow:
        head = slow.send(request(f"/stream?size={4 << 20}&closed=spilled")).head()
        wait_for(lambda: spilled(site) > 900000)
        assert fetch(address, "/hello?how=hang").status == 504
        assert spilled(site) <= 1 << 20 and not (site.folder / "spilled").exists()
        assert slow.body(head) == pattern(4 << 20)


def test_a_client_that_stops_reading_past_max_spill_loses_its_worker(site):
    with Visitor(site.folder / "hasty.sock") as deaf:
        head = deaf.send(request("/stream?size=999999999999&closed=deaf")).head()
        assert fetch(site.folder / "hasty.sock", "/hello").status == 200
        assert (site.folder / "deaf").exists()
        with pytest.raises(EOFError):
            deaf.body(head)


def test_a_held_response_past_max_spill_is_refused(site):
    assert fetch(site.routes["unix"], "/stream?size=999999999999", version="1.0").status == 500
    site.wait_for_log("must fit in a file within max_spill")


def test_past_max_total_spill_an_upload_is_refused_alone(site):
    body = pattern(2 << 20)
    with Visitor(site.routes["unix"]) as first:
        first.send(request("/digest", "POST", body)[:-1])
        wait_for(lambda: spilled(site) == len(body) - 1)
        assert fetch(site.routes["unix"], "/digest", "POST", body).status == 503
        assert first.send(body[-1:]).read().body == sha256(body)


def test_with_no_folder_for_files_bodies_do_without(daemon):
    start(daemon, views(daemon) + pool(), TMPDIR=str(daemon.folder / "missing"))
    body = pattern(3 << 20)
    with Visitor(daemon.socket) as visitor:
        assert visitor.ask("/echo", "POST", body).body == body
        assert visitor.ask(f"/stream?size={len(body)}").body == body
    assert fetch(daemon.socket, "/stream", version="1.0").body == pattern(10)
    assert fetch(daemon.socket, f"/stream?size={len(body)}", version="1.0").status == 500
    assert f"under {daemon.folder}/missing: No such file or directory" in daemon.log()
    assert_at_rest(daemon)


def test_a_file_that_can_grow_no_more_fails_one_upload_and_no_response(daemon):
    start(daemon, views(daemon) + pool())
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2 << 20, resource.RLIM_INFINITY))
    body = pattern(1500000)
    with Visitor(daemon.socket) as reader, Visitor(daemon.socket) as sender:
        sender.send(request("/digest", "POST", body)[:-1000])
        wait_for(lambda: spilled(daemon) == len(body) - 1000)
        head = reader.send(request(f"/stream?size={4 << 20}")).head()
        daemon.wait_for_log("File too large")
        sender.send(body[-1000:])
        assert reader.body(head) == pattern(4 << 20)
        assert sender.read().body == sha256(body)
    wait_for(lambda: fetch(daemon.socket, "/digest", "POST", bytes(3 << 20)).status == 503)
    assert_at_rest(daemon)


def test_bodies_leave_descriptors_for_workers(daemon):
    start(daemon, views(daemon) + pool(max_jobs=1))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (100, 100))
    body = pattern(1100000)
    upload = request("/digest", "POST", body)
    senders = [Visitor(daemon.socket) for _ in range(50)]
    wait_for(lambda: daemon.pool()["connections"] == len(senders))
    for sender in senders:
        sender.send(upload[:-1])
    daemon.wait_for_log("Too many open files")
    assert spilled(daemon)
    for sender in senders[::-1]:
        with sender:
            assert sender.send(upload[-1:]).read().body == sha256(body)
    assert not daemon.pool()["worker_deaths"]


# ---- Reloads and stops ----

def test_a_stop_answers_what_has_begun_and_closes_the_rest(daemon):
    port = free_port()
    start(daemon, "[daemon]\nmetrics = metrics.sock\n" + views(daemon) + pool(port=port, workers=2))
    idle, running, reading = (Visitor(port) for _ in range(3))
    assert idle.ask("/hello").status == 200
    head = reading.send(request(f"/whole?size={LARGE}")).head()
    running.send(request("/hello?mark=running&gate=go"))
    await_mark(daemon, "running")
    daemon.process.terminate()
    assert idle.is_closed()
    with pytest.raises(ConnectionRefusedError):
        Visitor(port)
    assert fetch(daemon.folder / "metrics.sock", "/health").status == 503

    write(daemon, "go")
    response = running.read()
    assert (response.body, response["Connection"]) == (b"hello", "close")
    assert reading.body(head) == pattern(LARGE)
    assert daemon.process.wait(PATIENCE) == 0


def test_a_reload_changes_a_pools_protocol_and_address(daemon):
    def reload(text):
        daemon.configure(views(daemon) + PROBE + text)
        assert (result := daemon.command("reload")).returncode == 0, result.stderr

    first, second = free_port(), free_port()
    start(daemon, views(daemon) + PROBE + pool())
    with Visitor(daemon.socket) as running:
        running.send(request("/hello?mark=running&gate=go"))
        await_mark(daemon, "running")
        with ThreadPoolExecutor(1) as thread:
            reloading = thread.submit(reload, pool(application=None))
            daemon.wait_for_log("generation 2 is serving")
            write(daemon, "go")
        reloading.result()
        assert running.read().body == b"hello" and running.is_closed()
    wire = daemon.wire()
    assert wire.call("say", "resp") == "resp"

    reload(pool(port=first))
    assert wire.file.read(1) == b"" and not daemon.socket.exists()
    with Visitor(first) as kept:
        assert kept.ask("/hello").status == 200
        reload(pool(port=second))
        assert kept.ask("/hello").status == fetch(second, "/hello").status == 200
    with pytest.raises(ConnectionRefusedError):
        Visitor(first)


def test_a_request_for_an_application_never_becomes_a_job_without_its_token(daemon):
    port = free_port()
    write(daemon, "token", "secret")
    start(daemon, views(daemon) + PROBE + pool(port=port))
    with Visitor(port) as visitor:
        visitor.send(request("/jobs/mark", "POST", Content_Length=7, Expect="100-continue"))
        assert visitor.read().status == 100
        daemon.configure(PROBE + pool(port=port, application=None, protocol="http",
                                      token_file="token"))
        assert daemon.command("reload").returncode == 0
        with contextlib.suppress(ConnectionError, EOFError):
            assert visitor.send(b'["tag"]').read().json()["PATH_INFO"] == "/jobs/mark"
    assert fetch(port, "/jobs").status == 401
    assert not (daemon.folder / "marks").exists()


@pytest.mark.parametrize("is_tcp", [False, True])
def test_a_socket_from_systemd_keeps_its_clients_between_daemons(daemon, is_tcp):
    port = free_port() if is_tcp else None
    with socket.create_server(("127.0.0.1", port)) if port else listen(daemon.socket) as listener:
        for _ in range(2):
            with Visitor(port or daemon.socket) as early:
                early.send(request("/hello"))
                daemon.start(views(daemon) + pool(port=port), **passing(listener))
                assert early.read().body == b"hello"
            daemon.stop()
