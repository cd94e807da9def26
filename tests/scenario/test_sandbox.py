"""`sandbox = yes`: what a worker may still do, and what a breach looks like."""
import pytest
from harness import MODULES
from plugins import error_of, lua_section, pool

PRISONER = f"[module:prisoner]\npath = {MODULES}/prisoner.so\n"
CALLS = ["openat", "mkdirat", "execve", "socket", "clone", "kill", "tgkill", "sendto", "mmap"]


@pytest.mark.parametrize("setting", [
    "rekey = lazy", "rekey = eager", "max_jobs = 1", "[daemon]\nheap = system",
])
def test_memory_clocks_and_stdio_are_no_breach(daemon, setting):
    daemon.start(PRISONER + pool(sandbox="yes") + setting)
    assert daemon.wire().pipeline([("compute",)] * 5) == [1] * 5


def test_a_breach_names_the_call_and_is_not_made(daemon, folder):
    daemon.start(PRISONER + pool(sandbox="yes") + "[pool:free]\nlisten = free.sock\nworkers = 1\n")
    wire, target = daemon.wire(), folder / "escaped"
    for call in CALLS:
        breach, after = wire.pipeline([("attempt", call, target), ("compute",)])
        assert error_of(breach).startswith("CRASHED") and call in breach
        assert after == 1
    assert not target.exists()
    daemon.wait_for_log(" attempt (prisoner.so+0x")

    assert daemon.wire("free").call("attempt", "mkdirat", target) == 0
    assert target.is_dir()


def test_a_path_cannot_be_probed_through_a_standard_descriptor(daemon):
    daemon.start(PRISONER + pool(sandbox="yes") + "[pool:free]\nlisten = free.sock\nworkers = 1\n")
    assert daemon.wire().call("attempt", "statx", daemon.ini) == -1
    assert daemon.wire("free").call("attempt", "statx", daemon.ini) == 0


def test_starting_a_thread_names_the_call(daemon):
    daemon.start(PRISONER + pool(sandbox="yes"))
    assert "forbids the system call clone3" in error_of(daemon.wire().call("attempt", "thread", ""))


def test_abort_is_an_abort(daemon):
    daemon.start(PRISONER + pool(sandbox="yes"))
    assert "SIGABRT" in error_of(daemon.wire().call("attempt", "abort", ""))


def test_lua_in_the_sandbox(daemon):
    daemon.start(lua_section(daemon, """return {
        work = function()
          for i = 1, 200000 do local garbage = { "item " .. i } end
          print("still here")
          io.write("to nowhere")
          return os.date("%Y", os.time({ year = 2001, month = 6, day = 1 }))
        end,
        read = function(path) return io.open(path):read("a") end,
        spin = function() while true do end end,
    }""") + pool(sandbox="yes", slow_job="50ms", timeout="2s"))
    wire = daemon.wire()
    assert wire.call("work") == "2001"
    daemon.wait_for_log("still here")
    assert "openat" in error_of(wire.call("read", daemon.ini))
    assert error_of(wire.call("spin")).startswith("TIMEOUT")
    daemon.wait_for_log("jobs.lua:9: in the function at line 9")
