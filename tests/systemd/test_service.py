"""Starting, reloading, restarting and failing under the real systemd."""
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import wait_for
from installed import run
from probe import is_error
from service import PACKAGE

GATE = Path("/run/gate")


def generation_and_restarts(service):
    return service.status()["generation"], service.show("NRestarts")


def oom_kills(service):
    """The kernel's count. systemd does not log every such kill."""
    events = Path(f"/sys/fs/cgroup{service.show('ControlGroup')}/memory.events").read_text()
    return int(dict(line.split() for line in events.splitlines())["oom_kill"])


def test_a_connection_starts_the_service(service):
    service.configure()
    run("systemctl", "start", "brood.socket")
    assert service.show("ActiveState") == "inactive"
    assert service.wire().call("say", "hello") == "hello"
    wait_for(lambda: service.show("ActiveState") == "active")


def test_a_build_may_outlast_the_start_time_out(service):
    service.configure({"build_gate": GATE}).override(TimeoutStartSec=3, WatchdogSec=3)
    for verb, state, generation in (("start", "activating", 1), ("reload", "reloading", 2)):
        GATE.unlink(missing_ok=True)
        with ThreadPoolExecutor() as pool:
            result = pool.submit(service.systemctl, verb)
            try:
                wait_for(lambda: service.show("StatusText").startswith("Building generation"))
                time.sleep(7)
                assert service.show("ActiveState") == state
            finally:
                GATE.touch()
        assert result.result() == 0
        assert generation_and_restarts(service) == (generation, "0")


def test_a_reload_says_whether_it_worked(service):
    data = Path("/etc/brood/data")
    data.write_text("one")
    wire = service.configure({"data": data}).start().wire()
    data.write_text("two")
    assert service.systemctl("reload") == 0
    assert wire.call("tag", "it") == "it two"

    data.write_text("fail")
    assert service.systemctl("reload") == 1
    service.ini.write_text("[nonsense]\n")
    assert service.systemctl("reload") == 1
    assert wire.call("tag", "it") == "it two"
    assert service.show("ActiveState") == "active"
    assert service.show("StatusText") == "Generation 2 is serving; the last reload failed"
    errors = service.journal("-p", "err")
    assert "the data says to fail" in errors and "brood.ini:1: " in errors
    assert "is serving" in run("brood", "status", "-s", service.control)

    data.write_text("three")
    assert service.configure({"data": data}).systemctl("reload") == 0
    assert wire.call("tag", "it") == "it three"


def test_the_watchdog_restarts_a_hung_broker_and_no_other(service):
    service.configure(workers=1).override(WatchdogSec=2).start()
    assert service.wire().call("sleep", 5000) == 0
    assert service.show("NRestarts") == "0"
    os.kill(int(service.show("MainPID")), signal.SIGSTOP)
    assert service.wire().call("say", "again") == "again"
    assert service.show("NRestarts") == "1"
    assert "Watchdog timeout" in service.journal()


@pytest.mark.parametrize("max_memory, cause", [("32M", "max_memory"), ("off", "SIGKILL")])
def test_a_worker_is_killed_for_memory_and_the_service_stays_up(service, max_memory, cause):
    wire = service.configure(max_memory=max_memory).override(MemoryMax="200M").start().wire()
    assert is_error(wire.call("bad", "tag", "hog"), "CRASHED", cause)
    assert (oom_kills(service) > 0) == (max_memory == "off")
    assert wire.call("say", "still here") == "still here"
    assert service.show("ActiveState") == "active"
    assert generation_and_restarts(service) == (1, "0")


def test_a_reload_that_does_not_fit_kills_only_the_new_master(service):
    wire = service.configure({"ballast": 200}).override(MemoryMax="300M").start().wire()
    assert service.systemctl("reload") == 1
    assert oom_kills(service) > 0
    assert wire.call("say", "still here") == "still here"
    assert generation_and_restarts(service) == (1, "0")


@pytest.mark.parametrize("command", [("systemctl", "restart", "brood", "brood@other"),
                                     ("dpkg", "--install", PACKAGE)], ids=["restart", "upgrade"])
def test_a_restart_refuses_no_connection(services, command):
    def knock(service):
        count = 0
        while not done.is_set():
            assert service.wire().call("say", count) == str(count)
            count += 1
            done.wait(0.01)
        return count

    both = [services(tenant).configure().start() for tenant in (None, "other")]
    before = [service.show("MainPID") for service in both]
    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        counts = [pool.submit(knock, service) for service in both]
        try:
            run(*command)
        finally:
            done.set()
    assert all(count.result() for count in counts)
    assert not {service.show("MainPID") for service in both} & {"0", *before}


def test_a_stop_finishes_the_running_job(service):
    wire = service.configure().override(TimeoutStopSec=2).start().wire().send("sleep", 5000)
    wait_for(lambda: any(w["state"] == "busy" for w in service.status()["pools"][0]["workers"]))
    assert service.systemctl("stop") == 0
    assert wire.read() == 0
    assert service.show("Result") == "success"


def test_the_journal_has_each_line_at_its_priority(service):
    wire = service.configure(slow_job="100ms").start().wire()
    wire.call("log", "a word from a job")
    wire.call("sleep", 500)
    wait_for(lambda: "slow job sleep" in service.journal("-p", "warning..warning"))
    lines = service.journal("-p", "info..info").splitlines()
    assert "generation 1 is serving" in lines
    assert any(line.endswith("a word from a job") for line in lines)
