"""The daemon's side of systemd's protocols. tests/systemd/ has the same under the real one."""
import os
import signal
import socket

import pytest
from harness import PATIENCE, wait_for
from probe import ini, marks, occupy, write


class Manager:
    """The socket that takes a service's notices."""

    def __init__(self, folder):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(folder / "notify"))
        self.socket.settimeout(PATIENCE)
        self.environment = {**os.environ, "NOTIFY_SOCKET": str(folder / "notify")}

    def until(self, key, count=1):
        """The notices up to the count-th that has this key."""
        notices = []
        while sum(key in notice for notice in notices) < count:
            assert len(notices) < 2 * PATIENCE, f"no {key} among {notices}"
            lines = self.socket.recv(4096).decode().split("\n")
            notices.append(dict(line.split("=", 1) for line in lines))
        return notices


@pytest.fixture
def manager(folder):
    manager = Manager(folder)
    with manager.socket:
        yield manager


def keys(notices):
    return set().union(*notices)


def listen(path):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen()
    return listener


def passing(listener):
    """Options that start a daemon with this socket as systemd passes it."""
    script = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}'
    return {"prefix": ["bash", "-c", script, "bash"], "pass_fds": [listener.fileno()]}


def test_ready_only_once_the_pools_serve(daemon, manager):
    daemon.start(ini({"build_gate": "built", "start_gate": "started"}), wait=False,
                 env=manager.environment)
    building = manager.until("EXTEND_TIMEOUT_USEC", 2)
    assert building[-1]["STATUS"].startswith("Building generation 1")
    assert int(building[-1]["EXTEND_TIMEOUT_USEC"]) >= 10 ** 6

    write(daemon, "built")
    wait_for(lambda: daemon.workers("starting"))
    starting = manager.until("EXTEND_TIMEOUT_USEC", 2)
    assert starting[-1]["STATUS"] == "Starting generation 1"
    assert "READY" not in keys(building + starting)

    write(daemon, "started")
    assert manager.until("READY")[-1] == {"READY": "1", "STATUS": "Generation 1 is serving"}
    assert len(daemon.workers("idle")) == 2


def test_a_failed_first_build_is_never_ready(daemon, manager):
    write(daemon, "data", "fail")
    daemon.start(ini({"data": "data"}), wait=False, env=manager.environment)
    assert "READY" not in keys(manager.until("STOPPING"))
    assert daemon.process.wait(PATIENCE) == 1


@pytest.mark.parametrize("data, status", [
    ("two", "Generation 2 is serving"),
    ("fail", "Generation 1 is serving; the last reload failed")])
def test_every_reload_ends_ready(daemon, manager, data, status):
    write(daemon, "data", "one")
    daemon.start(ini({"data": "data"}), env=manager.environment)
    manager.until("READY")
    write(daemon, "data", data)
    daemon.process.send_signal(signal.SIGHUP)
    notices = manager.until("READY")
    assert notices[0] == {"RELOADING": "1"}
    assert "EXTEND_TIMEOUT_USEC" in keys(notices)
    assert notices[-1]["STATUS"] == status


def test_a_drain_puts_off_the_time_out(daemon, manager):
    daemon.start(ini(), env=manager.environment)
    wire = occupy(daemon)
    daemon.process.terminate()
    assert manager.until("STOPPING")[-1]["STATUS"] == "Draining"
    assert "READY" not in keys(manager.until("EXTEND_TIMEOUT_USEC", 2))
    write(daemon, "gate")
    assert wire.read() == "held "


def test_the_watchdog_is_fed_through_a_build_and_a_slow_job(daemon, manager):
    write(daemon, "built")
    daemon.start(ini({"build_gate": "built"}, workers=1),
                 env={**manager.environment, "WATCHDOG_USEC": "150000"})
    manager.until("READY")
    # A socket may hold as few as ten notices, and then their sender waits.
    wire = daemon.wire().send("mark", "held", "gate")
    wait_for(lambda: manager.until("WATCHDOG") and marks(daemon))
    (daemon.folder / "built").unlink()
    daemon.process.send_signal(signal.SIGHUP)
    manager.until("RELOADING")
    notices = manager.until("WATCHDOG", 6)
    assert "READY" not in keys(notices)
    # Extensions come each half second, so their number shows that the pings kept pace.
    assert sum("EXTEND_TIMEOUT_USEC" in notice for notice in notices) <= 4
    manager.socket.close()
    write(daemon, "gate")
    assert wire.read() == "held "


def test_jobs_do_not_get_the_variables_of_the_main_process(daemon, manager):
    write(daemon, "env.lua", "return { getenv = os.getenv }")
    with listen(daemon.socket) as listener:
        daemon.start("[lua:env]\nscript = env.lua\n", **passing(listener),
                     env={**manager.environment, "WATCHDOG_USEC": "60000000", "KEPT": "1"})
    wire = daemon.wire()
    assert wire.call("getenv", "KEPT") == "1"
    for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_PID", "LISTEN_FDS"):
        assert wire.call("getenv", name) is None


def test_connections_wait_on_a_passed_socket_for_the_next_daemon(daemon):
    daemon.configure(ini(listen_mode="0600"))
    with listen(daemon.socket) as listener:
        daemon.socket.chmod(0o666)
        for life in ("first", "second"):
            wire = daemon.wire().send("say", life)
            daemon.start(**passing(listener))
            assert wire.read() == life
            assert daemon.command("reload").returncode == 0
            assert daemon.wire().call("say", "again") == "again"
            daemon.stop()
            assert daemon.socket.stat().st_mode & 0o777 == 0o666


def test_a_passed_socket_without_a_pool_is_an_error(daemon):
    with listen(daemon.folder / "other.sock") as listener:
        daemon.start(ini(), wait=False, **passing(listener))
    assert daemon.process.wait(PATIENCE) == 1
    assert "other.sock, but no pool" in daemon.log()


@pytest.mark.parametrize("stream, error, info", [
    ("$(stat -Lc %d:%i /proc/$$/fd/2)", "<3>", "<6>"), ("1:1", "brood: ", "brood: ")])
def test_priorities_are_for_the_journal_alone(daemon, stream, error, info):
    daemon.start(ini(), prefix=["sh", "-c", f'JOURNAL_STREAM={stream} exec "$@"', "sh"])
    daemon.wire().call("log", "from a job")
    daemon.configure("[nonsense]\n")
    assert daemon.command("reload").returncode == 1
    lines = daemon.log().splitlines()
    assert f"{info}generation 1 is serving" in lines
    assert any(line.startswith(info) and line.endswith("from a job") for line in lines)
    assert any(line.startswith(f"{error}reload failed: ") for line in lines)
