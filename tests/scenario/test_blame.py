"""Deadlines and pauses fall on the right process, and turns on the right client."""
import os
import signal
import time

from appetite import hungry_ini
from harness import MODULES, encode, process_fields, wait_for
from probe import ini, marks, occupy, write


def master(daemon):
    return daemon.status()["master"]["pid"]


def test_a_master_that_does_not_answer_is_replaced(daemon):
    daemon.start(ini(workers=1))
    silent = master(daemon)
    os.kill(silent, signal.SIGSTOP)
    os.kill(daemon.workers()[0]["pid"], signal.SIGKILL)
    daemon.wait_for_log("the master has not answered for 10 s")
    assert daemon.wire().call("say", "again") == "again" and master(daemon) != silent


def test_a_master_that_began_without_a_pidfd_is_still_ended(daemon):
    daemon.start(ini(workers=1), env={**os.environ, "LD_PRELOAD": str(MODULES / "pidfd_fault.so"),
                                      "PIDFD_FAULT": str(daemon.folder / "no-pidfd")})
    write(daemon, "no-pidfd")
    for _ in range(2):
        assert daemon.command("reload").returncode == 0
    wait_for(lambda: len(daemon.status()["generations"]) == 1)


def test_a_pause_of_the_whole_daemon_counts_against_no_deadline(daemon):
    daemon.start(ini(workers=1, timeout="3s"))
    held, pids = occupy(daemon), daemon.processes()
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(3.5)  # the pause is the fault under test
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.pool()["jobs"]["timeout"] == 0
    write(daemon, "gate")
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    assert held.read() == "held "


def test_a_worker_that_got_ready_during_a_short_pause_is_not_blamed(daemon):
    write(daemon, "open")
    daemon.start(ini({"start_gate": "open"}, workers=1, start_timeout="600ms"))
    (daemon.folder / "open").unlink()
    os.kill(daemon.workers()[0]["pid"], signal.SIGKILL)
    starting, = wait_for(lambda: daemon.workers("starting"))
    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_fields(daemon.process.pid)[0] == "T")
    write(daemon, "open")
    time.sleep(0.7)  # likewise
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.wire().call("pid") == starting["pid"]


def test_an_idle_broker_does_not_wake_to_look_for_pauses(daemon):
    def wakeups():
        with open(f"/proc/{daemon.process.pid}/status") as status:
            return [line for line in status if line.startswith("voluntary_ctxt_switches")]

    def sleeps_through_two_heartbeats():
        before = wakeups()
        time.sleep(1.1)
        return wakeups() == before

    daemon.start(ini(workers=1))
    wire = daemon.wire()
    assert wire.call("say", "once") == "once"
    wait_for(sleeps_through_two_heartbeats)


def test_workers_that_die_just_after_they_are_ready_back_off(daemon):
    daemon.start(hungry_ini({"lifetime": 50}, workers=1))
    wait_for(lambda: daemon.pool()["worker_deaths"] >= 7)
    # The pauses double from 20 ms, so the number of deaths bounds the time from below.
    assert daemon.status()["broker"]["uptime_seconds"] >= 7 * 0.05 + 0.02 * (2 ** 5 - 1)
    assert daemon.log().count("exited with status 4") < 7


def test_a_dead_worker_is_not_replaced_before_its_death_has_counted(daemon):
    daemon.start(ini(workers=1))
    slow = master(daemon)
    os.kill(slow, signal.SIGSTOP)
    wait_for(lambda: process_fields(slow)[0] == "T")
    os.kill(daemon.workers()[0]["pid"], signal.SIGKILL)
    pool = wait_for(lambda: (pool := daemon.pool())["worker_starts"] == 2 and pool)
    assert pool["worker_deaths"] == 1
    os.kill(slow, signal.SIGCONT)


def test_a_pipeline_of_quick_jobs_is_not_starved_by_one_of_slow_jobs(daemon):
    daemon.start(ini(workers=1))
    slow, quick = daemon.wire(), daemon.wire()
    quick.pipeline([("say", "warm")] * 100)
    slow.socket.sendall(encode("mark", "held", "gate") + encode("pid", 50) * 100)
    wait_for(lambda: marks(daemon))
    quick.socket.sendall(encode("say", "x") * 6000)
    wait_for(lambda: daemon.pool()["queued"] > 2000)
    write(daemon, "gate")
    assert all(quick.read() == "x" for _ in range(6000))
    # One turn for each slow job would have let all of them run first.
    assert daemon.pool()["queued"] > 50
    slow.close()
