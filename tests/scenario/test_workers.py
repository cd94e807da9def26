"""What a worker can reach, what its end leaves in the log, and how pools grow and shrink."""
import errno
import os
import re
import signal
import subprocess
import sys

import pytest
from harness import BROOD, encode, is_alive, wait_for
from probe import failing_forks, ini, is_error, lines, marks, occupy, write


def test_a_worker_holds_only_its_own_socket(daemon):
    with open("/dev/null") as extra:
        daemon.start(ini(), pass_fds=[extra.fileno()])
    others = [daemon.wire() for _ in range(5)]
    assert daemon.command("reload").returncode == 0
    assert others[0].call("descriptors").split() == ["0", "1", "2", "3"]


def test_no_worker_can_read_another_process_of_the_daemon(daemon):
    daemon.start(ini())
    status, wire = daemon.status(), daemon.wire()
    held = occupy(daemon)
    sibling = daemon.workers("busy")[0]["pid"]
    for pid in (sibling, status["master"]["pid"], status["broker"]["pid"]):
        assert wire.call("open", f"/proc/{pid}/status") == 0
        assert wire.call("open", f"/proc/{pid}/mem") in (errno.EACCES, errno.EPERM)
    write(daemon, "gate")
    assert held.read() == "held "


def test_a_crash_logs_its_signal_and_stack_but_no_argument(daemon):
    daemon.start(ini())
    assert is_error(daemon.wire().call("bad", "s3cret", "segfault"), "CRASHED", "SIGSEGV")
    daemon.wait_for_log("job bad: worker")
    assert "SIGSEGV" in daemon.log() and "job_bad" in daemon.log()
    assert "s3cret" not in daemon.log()


def test_a_slow_job_logs_its_name_and_stack_and_goes_on_sleeping(daemon):
    daemon.start(ini(daemon={"dumpable": "yes"}, slow_job="50ms"))
    assert daemon.wire().call("sleep", 1500) == 0
    daemon.wait_for_log("job_sleep")
    assert daemon.log().count("slow job sleep:") == 1


def test_a_clients_bytes_forge_no_log_line_and_no_reply(daemon):
    daemon.start(ini())
    wire = daemon.wire()
    assert wire.call("log", "one\nbrood: forged\r\x1b[2J") is None
    daemon.wait_for_log(r"one\x0abrood: forged\x0d\x1b[2J")
    daemon.wait_for_log(r"brood: output: brood: forged\x0d\x1b[2J")
    assert "\nbrood: forged" not in daemon.log()
    assert is_error(wire.call("x\r\n+OK\r\n"), "ERR unknown command 'x  +OK  '")
    assert wire.call("say", "next") == "next"


def test_an_elastic_pool_grows_with_the_demand_and_shrinks_to_zero(daemon):
    daemon.start(ini(min_workers=0, max_workers=3, idle_timeout="100ms"))
    wait_for(lambda: not daemon.workers())
    assert daemon.wire().call("PING") == "PONG"
    held = [occupy(daemon, f"j{i}") for i in range(3)]
    fourth = daemon.wire().send("mark", "fourth")
    wait_for(lambda: daemon.pool()["queued"] == 1)
    assert len(daemon.workers()) == 3
    write(daemon, "gate")
    assert [wire.read() for wire in [*held, fourth]] == ["j0 ", "j1 ", "j2 ", "fourth "]
    wait_for(lambda: not daemon.workers())
    assert daemon.wire().call("say", "again") == "again"


def test_an_elastic_pool_keeps_its_minimum(daemon):
    daemon.start(ini(min_workers=1, max_workers=3, idle_timeout="50ms"))
    wire = daemon.wire()
    wire.socket.sendall(encode("mark", "held", "gate") * 3)
    wait_for(lambda: len(marks(daemon)) == 3)
    grown = daemon.pool()
    write(daemon, "gate")
    assert [wire.read() for _ in range(3)] == ["held "] * 3
    shrunk = wait_for(lambda: len((pool := daemon.pool())["workers"]) == 1 and pool)
    assert shrunk["workers"][0]["state"] == "idle"
    assert shrunk["worker_starts"] == grown["worker_starts"]


@pytest.mark.parametrize("fault, cause", [("no-start", "told to fail"), ("no-fork", "be forked")])
def test_workers_that_cannot_start_back_off_and_recover(daemon, fault, cause):
    daemon.start(ini({"start_fault": "no-start"}, workers=1), env=failing_forks(daemon))
    write(daemon, fault)
    os.kill(daemon.workers()[0]["pid"], signal.SIGKILL)
    daemon.wait_for_log(cause)
    waiting = daemon.wire().send("say", "patient").send("PING")
    wait_for(lambda: daemon.pool()["queued"] == 2)
    wait_for(lambda: daemon.pool()["worker_deaths"] >= 7)
    status = daemon.status()
    # The pauses double from 20 ms, so the number of tries bounds the time from below.
    assert status["broker"]["uptime_seconds"] >= 0.01 * 2 ** 5
    assert daemon.log().count(cause) < status["pools"][0]["worker_deaths"] - 1
    (daemon.folder / fault).unlink()
    assert [waiting.read(), waiting.read()] == ["patient", "PONG"]


def test_a_storm_of_crashes_is_logged_within_bounds(daemon):
    daemon.start(ini())
    replies = daemon.wire().pipeline([("bad", i, "abort") for i in range(200)])
    assert all(is_error(reply, "CRASHED") for reply in replies)
    assert 32 <= daemon.log().count("SIGABRT") <= 35


def test_a_start_that_hangs_is_cut_off(daemon):
    daemon.start(ini({"start_gate": "never"}, workers=1, start_timeout="50ms"), wait=False)
    assert daemon.process.wait(30) == 1
    assert re.search(r"\[pool:main\] cannot start: .* start_timeout", daemon.log())


def test_an_eager_pool_that_cannot_fit_is_refused_with_the_arithmetic(daemon):
    daemon.start(ini({"ballast": 512}, workers=4096, rekey="eager"), wait=False)
    assert daemon.process.wait(30) == 1
    assert re.search(r"4096 workers x 5\d\d\.\d MiB = 2\.\d TiB, but .* is available", daemon.log())


def test_a_dead_master_is_rebuilt_while_jobs_wait(daemon):
    write(daemon, "data", 1)
    write(daemon, "open")
    daemon.start(ini({"data": "data", "build_gate": "open"}, workers=1, queue_timeout="500ms"))
    running = occupy(daemon)
    write(daemon, "data", 2)
    daemon.ini.write_text("half an edit")
    (daemon.folder / "open").unlink()
    os.kill(daemon.status()["master"]["pid"], signal.SIGKILL)
    assert is_error(running.read(), "CRASHED")
    wait_for(lambda: daemon.status()["master"].get("generation") == 2)
    waiting = daemon.wire().send("tag", "waited")
    since = daemon.status()["broker"]["uptime_seconds"]
    wait_for(lambda: daemon.status()["broker"]["uptime_seconds"] > since + 1)
    write(daemon, "open")
    assert waiting.read() == "waited 2"
    assert marks(daemon) == ["held"]


@pytest.mark.parametrize("stops_master", [False, True])
def test_nothing_outlives_the_broker(daemon, stops_master):
    daemon.start(ini())
    wire = daemon.wire().send("bad", "tag", "descendants")
    wait_for(lambda: len(lines(daemon, "pids")) == 2)
    pids = daemon.processes() + [int(pid) for pid in lines(daemon, "pids")]
    if stops_master:
        os.kill(daemon.status()["master"]["pid"], signal.SIGSTOP)
    daemon.process.kill()
    wait_for(lambda: not any(map(is_alive, pids)))
    with pytest.raises(EOFError):
        wire.read()
    daemon.process.wait()
    assert daemon.start().wire().call("say", "over stale sockets") == "over stale sockets"


def test_nothing_of_a_build_outlives_the_broker(daemon):
    write(daemon, "slow.lua", "os.execute('echo $$ >pids; exec sleep 100')")
    daemon.start("[lua:slow]\nscript = slow.lua\n", wait=False)
    pid, = wait_for(lambda: lines(daemon, "pids"))
    daemon.process.kill()
    wait_for(lambda: not is_alive(pid) and not daemon.processes())


def test_a_program_takes_its_background_along_and_spares_the_worker(daemon):
    write(daemon, "stray.sh", "sleep 100 >/dev/null 2>&1 & echo $!")
    write(daemon, "tidy.sh", "trap '' TERM; echo tidy; kill 0")
    daemon.start("[program:stray]\ncommand = sh stray.sh\n[program:tidy]\ncommand = sh tidy.sh\n")
    pid = int(daemon.wire().call("stray"))
    wait_for(lambda: not is_alive(pid))
    assert daemon.wire().call("tidy") == "tidy\n"


def test_what_a_job_starts_has_the_default_action_for_a_broken_pipe(daemon):
    write(daemon, "pipe.lua", "return {first = function() local pipe <close> ="
          " io.popen('while :; do echo y; done') return pipe:read() end}")
    daemon.start(ini(timeout="10s", extra="[lua:pipe]\nscript = pipe.lua\n"))
    assert daemon.wire().call("first") == "y"


def test_a_helper_of_the_build_outlasts_workers(daemon):
    write(daemon, "helper.lua", "helper = io.popen('echo $$ >pids; exec cat', 'w') return {}")
    daemon.start(ini(timeout="100ms", extra="[lua:helper]\nscript = helper.lua\n"))
    helper, = wait_for(lambda: lines(daemon, "pids"))
    assert is_error(daemon.wire().call("bad", "tag", "descendants"), "TIMEOUT")
    wait_for(lambda: not any(map(is_alive, lines(daemon, "pids")[1:])))
    assert is_alive(helper)


def test_max_memory_counts_a_process_that_a_thread_starts(daemon):
    write(daemon, "hog.py", "import subprocess, sys, threading\n"
          "code = 'import time; kept = b\"x\" * (200 << 20); time.sleep(100)'\n"
          "threading.Thread(target=subprocess.run, args=[[sys.executable, '-c', code]]).start()")
    daemon.start(ini(max_memory="64M", timeout="20s",
                     extra=f"[program:hog]\ncommand = {sys.executable} hog.py\n"))
    assert is_error(daemon.wire().call("hog"), "CRASHED", "max_memory")


def test_a_log_that_nobody_reads_stalls_nothing(daemon):
    daemon.configure(ini())
    daemon.process = subprocess.Popen([BROOD, "serve", "-c", daemon.ini], stderr=subprocess.PIPE,
                                      start_new_session=True, text=True)
    write(daemon, "log")
    next(line for line in daemon.process.stderr if "is serving" in line)
    assert daemon.wire().pipeline([("log", "x" * 1000)] * 3000) == [None] * 3000
    assert any("lines were dropped" in line for line in daemon.process.stderr)
    daemon.process.stderr.close()


def test_a_build_that_leaves_a_thread_is_refused(daemon):
    write(daemon, "data", "thread")
    daemon.start(ini({"data": "data"}), wait=False)
    assert daemon.process.wait(30) == 1
    assert "left threads running (1)" in daemon.log()


@pytest.mark.parametrize("heap, cause", [("hardened", "heap"), ("system", "SIGABRT")])
def test_the_heap_setting_chooses_the_malloc(daemon, heap, cause):
    daemon.start(ini({"ballast": 16}, {"heap": heap}))
    reply = daemon.wire().call("bad", "tag", "double-free")
    assert is_error(reply, "CRASHED", cause) and ("double free" in reply) == (heap == "hardened")
    assert (daemon.workers()[0]["private_bytes"] < 8 << 20) == (heap == "hardened")
