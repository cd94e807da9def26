"""How a worker ends: who waits for its exit hooks, and for how long."""
import subprocess

import pytest
from harness import BROOD, PATIENCE, is_alive, wait_for
from plugins import error_of, lua_section, pool

# A worker that has run `hold` stays in its exit hook until the test opens the gate.
SCRIPT = """
local holds
local function mark(name) assert(io.open(name, "w")):close() end
brood.on_worker_exit(function()
  if not holds then return end
  mark("began")
  os.execute("until [ -e gate ]; do sleep 0.01; done")
  mark("ended")
end)
local function pid() return io.open("/proc/self/stat"):read("n") end
return {
  pid = pid,
  hold = function() holds = true; return pid() end,
  spin = function() holds = true; while true do end end,
}"""


@pytest.fixture
def gate(daemon, folder):
    yield folder / "gate"
    (folder / "gate").touch()


def start(daemon, head="", **settings):
    return daemon.start(head + lua_section(daemon, SCRIPT) + pool(**settings)).wire()


def test_a_hung_exit_hook_is_killed_at_exit_timeout(daemon, folder):
    wire = start(daemon, max_jobs=1, exit_timeout="300ms")
    worker = wire.call("hold")
    daemon.wait_for_log("did not exit within exit_timeout (0.3 s)")
    wait_for(lambda: not is_alive(worker))
    assert not (folder / "ended").exists() and wire.call("pid") != worker


def test_no_reply_waits_for_an_exit_hook(daemon, folder, gate):
    wire = start(daemon, max_jobs=1, exit_timeout="1h")
    worker, *successors = wire.pipeline([("hold",), ("pid",), ("pid",)])
    wait_for((folder / "began").exists)
    assert len({worker, *successors, wire.call("pid")}) == 4 and is_alive(worker)
    gate.touch()
    wait_for(lambda: not is_alive(worker))
    assert (folder / "ended").exists()


@pytest.mark.parametrize("way", ["overlap", "replace"])
def test_a_reload_lets_exit_hooks_finish(daemon, folder, gate, way):
    wire = start(daemon, f"[daemon]\nreload = {way}\n", exit_timeout="1h")
    worker = wire.call("hold")
    with subprocess.Popen([BROOD, "reload", "-c", daemon.ini]) as reload:
        try:
            wait_for((folder / "began").exists)
            if way == "overlap":
                assert reload.wait(PATIENCE) == 0 and wire.call("pid") != worker
            assert daemon.status() and is_alive(worker)
        finally:
            gate.touch()
    wait_for(lambda: not is_alive(worker))
    assert reload.returncode == 0 and (folder / "ended").exists() and wire.call("pid") != worker


def test_a_stop_waits_for_exit_hooks(daemon, folder, gate):
    worker = start(daemon, exit_timeout="1h").call("hold")
    with subprocess.Popen([BROOD, "stop", "-c", daemon.ini]) as stop:
        try:
            wait_for((folder / "began").exists)
            # Longer than a worker gets when it has no hooks to run.
            with pytest.raises(subprocess.TimeoutExpired):
                stop.wait(1.5)
            assert is_alive(worker)
        finally:
            gate.touch()
    assert stop.returncode == 0 and (folder / "ended").exists()
    assert daemon.process.wait(PATIENCE) == 0


def test_a_stop_ends_a_hung_exit_hook(daemon, folder):
    worker = start(daemon, exit_timeout="300ms").call("hold")
    daemon.stop()
    assert "did not exit within exit_timeout" in daemon.log() and not is_alive(worker)


def test_a_worker_that_timed_out_runs_no_exit_hook(daemon, folder):
    assert error_of(start(daemon, timeout="200ms").call("spin")).startswith("TIMEOUT")
    daemon.stop()
    assert not (folder / "began").exists()


def test_what_a_start_hook_wrote_is_flushed_before_the_sandbox_closes(daemon, folder):
    script = """brood.on_worker_start(function() io.open("starts", "a"):write("started\\n") end)
        return { one = function() return 1 end }"""
    daemon.start(lua_section(daemon, script) + pool(sandbox="yes"))
    assert daemon.wire().call("one") == 1
    daemon.stop()
    assert (folder / "starts").read_text() == "started\n" and "sandbox" not in daemon.log()
