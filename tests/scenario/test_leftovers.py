"""What a build leaves open or running, and what each worker has of it."""
import os
import signal
import socket
from pathlib import Path

import pytest
from harness import MODULES, is_alive, wait_for
from plugins import build_error, error_of, lua_section, pool
from probe import lines, settings


def leaving(kind, daemon=None, **values):
    return (f"[daemon]\n{settings(daemon or {})}[module:m]\npath = {MODULES}/leftovers.so\n"
            f"leaves = {kind}\n{settings(values)}")


def in_fresh_workers(daemon, text, count=3, **pool_settings):
    """What `use` gives in several workers in turn."""
    daemon.start(text + pool(max_jobs=1, **pool_settings))
    return daemon.wire().pipeline([("use",)] * count)


def test_each_worker_has_its_own_position_in_a_file(daemon, folder):
    (folder / "records").write_text("record-0record-1record-2")
    assert in_fresh_workers(daemon, leaving("files")) == ["record-1 record-2 record-0 less 01"] * 3
    assert "records" not in daemon.log()
    assert "(deleted) open for writing but not for appending" in daemon.log()


@pytest.mark.parametrize("device", ["/dev/urandom", "/dev/random"])
def test_no_worker_repeats_the_random_bytes_that_the_build_read_ahead(daemon, device):
    script = f"""local source = assert(io.open("{device}", "rb"))
        local secret = source:read(32)
        return {{ use = function() return source:read(16) end }}"""
    tokens = in_fresh_workers(daemon, lua_section(daemon, script))
    assert len(set(tokens)) == 3


def test_each_worker_has_its_own_lock(daemon):
    daemon.start(leaving("lock") + pool() + "[pool:other]\nlisten = other.sock\nworkers = 1\n")
    assert daemon.wire().call("use") == "locked"
    assert daemon.wire("other").call("use") == "busy"


@pytest.mark.parametrize("mode", ["w", "a"])
def test_no_line_of_a_file_is_lost_or_written_twice(daemon, mode):
    in_fresh_workers(daemon, leaving("log", mode=mode), 20)
    daemon.stop()
    assert lines(daemon, "written") == ["built"] + ["job"] * 20
    assert ("written open for writing but not for appending" in daemon.log()) == (mode == "w")


def test_a_file_that_workers_could_not_open_fails_the_build(daemon):
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    daemon.start(leaving("forbidden"), wait=False, prefix=without_privilege)
    assert daemon.process.wait(30) == 1
    assert "forbidden open, and workers cannot open it again: Permission denied" in daemon.log()


def test_a_connection_looks_closed_to_workers_and_is_closed_for_the_server(daemon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert in_fresh_workers(daemon, leaving("connection", port=port)) == ["EOF EPIPE 0"] * 3
        with server.accept()[0] as connection:
            connection.settimeout(30)
            assert connection.recv(1) == b""
    assert daemon.log().count(f"a connection to 127.0.0.1 port {port} open") == 1


def test_each_worker_has_an_event_loop_of_its_own(daemon):
    assert in_fresh_workers(daemon, leaving("event loop")) == ["f one two piped 111 0 1"] * 3
    assert "warning" not in daemon.log()


def test_a_shared_pipe_is_named(daemon):
    daemon.start(leaving("pipe"))
    assert "the build left a pipe open as descriptor" in daemon.log()


@pytest.mark.parametrize("text, prefix", [
    (leaving("helpers"), []),
    (leaving("thread", thread="jemalloc_bg_thd"), []),
    (leaving("helpers"), ["prlimit", "--locks=101"]),
], ids=["plain", "beside a thread", "under a limit on locks"])
def test_a_child_of_the_build_lives_as_long_as_its_master(daemon, text, prefix):
    daemon.start(text + "[program:sh]\ncommand = sh\n" + pool(timeout="200ms"), prefix=prefix)
    old = lines(daemon, "helpers")
    assert daemon.command("reload").returncode == 0
    new = lines(daemon, "helpers")
    wait_for(lambda: not any(map(is_alive, old)), "the old master's helpers to end")
    # A worker's death makes the master look for strays, and this one shows when it has.
    error_of(daemon.wire().call("sh", "setsid sleep 300 & echo $! >stray; wait"))
    wait_for(lambda: not any(map(is_alive, lines(daemon, "stray"))))
    assert [is_alive(pid) for pid in new] == [True, True]
    assert daemon.command("check", "--build").returncode == 0
    assert not any(map(is_alive, lines(daemon, "helpers")))
    daemon.stop()
    assert not any(map(is_alive, new))


def test_a_thread_fails_the_build_with_its_name_and_stack(daemon):
    said = build_error(daemon, leaving("thread", {"allow_threads": "other*"}, thread="flusher 2"))
    assert 'threads running (1), which no forked worker would have: "flusher 2"' in said
    assert "allow_threads" in said and "wait_for_ever (leftovers.so" in said
    assert not any(map(is_alive, lines(daemon, "helpers")))


@pytest.mark.parametrize("rekey", ["lazy", "eager", "opt-out"])
@pytest.mark.parametrize("kind, threads", [("thread", 1), ("restarting thread", 2)])
def test_an_allowed_thread_is_left_behind_and_the_heap_is_frozen(daemon, kind, threads, rekey):
    text = leaving(kind, {"allow_threads": "other, flusher *"}, thread="flusher 2")
    replies = in_fresh_workers(daemon, text, rekey=rekey)
    assert replies == [f"from the thread, threads: {threads}"] * 3
    assert daemon.status()["generations"][0]["shared_bytes"] > 0


@pytest.mark.parametrize("victim", ["keeper", "master"])
def test_the_death_of_a_master_that_left_threads_behind_is_mended(daemon, victim):
    daemon.start(leaving("thread", thread="jemalloc_bg_thd") + pool())
    helpers = lines(daemon, "helpers")
    pid, = (pid for pid in daemon.processes() if str(pid) not in helpers
            and Path(f"/proc/{pid}/comm").read_text() == f"brood-{victim}\n")
    assert (daemon.status()["master"]["pid"] == pid) == (victim == "master")
    os.kill(pid, signal.SIGKILL if victim == "keeper" else signal.SIGTERM)
    daemon.wait_for_log("generation 2 is serving")
    assert f"killed by {'SIGKILL' if victim == 'keeper' else 'SIGTERM'}" in daemon.log()
    assert daemon.wire().call("use").startswith("from the thread")
    wait_for(lambda: not any(map(is_alive, helpers)))


@pytest.mark.parametrize("library, result", [("openmp", "3"), ("openblas", "42")])
def test_a_thread_pool_of_a_library_starts_again_in_workers(daemon, library, result):
    assert in_fresh_workers(daemon, leaving(library)) == [result] * 3


def test_a_program_notices_nothing_that_a_job_did_to_the_worker(daemon, folder):
    daemon.start(leaving("nothing") + "[program:sh]\ncommand = sh\n" + pool(), umask=0o027)
    wire = daemon.wire()
    assert wire.call("use") == "0"
    assert wire.call("sh", "pwd -P; umask").split() == [str(folder.resolve()), "0027"]
    assert wire.call("sh", "exit 5") == "ERR sh exited with status 5"
