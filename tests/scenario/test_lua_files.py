"""Files that Lua jobs leave to the collector are closed in time, and only those."""
import pytest
from harness import wait_for
from plugins import compile_library, lua_section, pool

LIMIT = 256
BALLAST = {"small": "", "big": "ballast = ('x'):rep(20 << 20)\n"}
EVAL = """return {
  eval = function(code) return assert(load(code, "@code.lua"))() end,
}"""
HANDLE = """
#include <fcntl.h>
#include <lauxlib.h>
#include <unistd.h>
static int finalize(lua_State *lua) { close(*(int *)lua_touserdata(lua, 1)); return 0; }
static int make(lua_State *lua)
{
    int *fd = lua_newuserdatauv(lua, sizeof *fd, 1);
    if ((*fd = open("/dev/null", O_RDONLY)) < 0)
        return luaL_error(lua, "out of descriptors");
    luaL_setmetatable(lua, "handle");
    return 1;
}
int luaopen_handle(lua_State *lua)
{
    luaL_newmetatable(lua, "handle");
    lua_pushcfunction(lua, finalize);
    lua_setfield(lua, -2, "__gc");
    lua_pushcfunction(lua, make);
    return 1;
}
"""
AGE = "collectgarbage('step'); collectgarbage('step'); collectgarbage('step')"
FORGET_OLD_FILES = f"""
    for i = 1, {2 * LIMIT} do local file = assert(io.open('jobs.lua')); {AGE} end"""


def start(daemon, script, **settings):
    daemon.start(lua_section(daemon, script + EVAL) + pool(**settings),
                 prefix=["prlimit", f"--nofile={LIMIT}"])
    return daemon.wire()


@pytest.mark.parametrize("size", BALLAST)
def test_forgotten_files_do_not_use_up_the_descriptors(daemon, folder, size):
    compile_library(folder, "handle.so", HANDLE)
    wire = start(daemon, BALLAST[size] + "handle = require('handle')\n")
    for code in ["assert(io.open('jobs.lua')):read(1)",
                 "for line in io.lines('jobs.lua') do break end",
                 "assert(io.tmpfile())",
                 "io.input('jobs.lua')",
                 "handle()",
                 f"local file = assert(io.open('jobs.lua')); {AGE}",
                 f"local lines = io.lines('jobs.lua'); {AGE}"]:
        assert set(wire.pipeline([("eval", code)] * 2 * LIMIT)) == {None}, code
        assert wire.call("eval", f"for i = 1, {2 * LIMIT} do {code} end") is None, code
    assert wire.call("eval", f"for i = 1, {LIMIT + 9} do assert(io.popen('true')) end") is None
    assert "collecting all garbage" not in daemon.log()


@pytest.mark.parametrize("size", BALLAST)
def test_old_objects_of_a_c_library_are_finalized_as_a_last_resort(daemon, folder, size):
    compile_library(folder, "handle.so", HANDLE)
    wire = start(daemon, BALLAST[size] + "handle = require('handle')\n")
    assert set(wire.pipeline([("eval", f"local held = handle(); {AGE}")] * 2 * LIMIT)) == {None}
    assert ("collecting all garbage" in daemon.log()) == (size == "big")


def test_a_build_may_forget_files_too(daemon):
    wire = start(daemon, f"""local rows = {{}}
        for i = 1, 100000 do rows[i] = {{}} end
        for i = 1, {4 * LIMIT} do assert(io.open("jobs.lua")) end
    """)
    assert wire.call("eval", "return 1") == 1


def test_a_file_that_can_be_reached_in_any_way_stays_open(daemon, folder):
    compile_library(folder, "handle.so", HANDLE)
    wire = start(daemon, BALLAST["big"] + "frozen = {{{}}}; handle = require('handle')\n")
    assert wire.call("eval", """
        local function open() return assert(io.open("jobs.lua")) end
        local chain = { open() }
        for i = 1, 100000 do chain = { next = chain } end
        frozen[1][1].file = open()
        local keys, meta = { [open()] = true }, setmetatable({}, { file = open() })
        local closure = (function(file) return function() return file end end)(open())
        local holder, lines = debug.setuservalue(handle(), open()), io.lines("jobs.lua")
        local paused = coroutine.wrap(function() local f = open(); coroutine.yield(); return f end)
        local varargs = coroutine.wrap(function(...) coroutine.yield(); return ... end)
        local unstarted = coroutine.wrap((function(f) return function() return f end end)(open()))
        paused(); varargs(open())
        debug.setmetatable(0, { file = open() })
        io.input("jobs.lua")
        local temporary = table.pack(open(), coroutine.wrap(function() """ + FORGET_OLD_FILES + """
        end)())[1]
        while chain.next do chain = chain.next end
        local states = { lines() and "file" }
        for _, file in ipairs { chain[1], frozen[1][1].file, next(keys), getmetatable(meta).file,
            closure(), debug.getuservalue(holder), paused(), varargs(), unstarted(),
            getmetatable(0).file, io.input(), temporary } do
          states[#states + 1] = io.type(file)
        end
        return states""") == ["file"] * 13


def test_many_live_files_are_no_reason_to_copy_the_dataset(daemon):
    wire = start(daemon, BALLAST["big"])
    assert wire.call("eval", f"""
        held = {{}}
        for i = 1, {LIMIT - 20} do held[i] = assert(io.open("jobs.lua")) end
        return held[1]:read(7)""") == "ballast"
    assert "collecting all garbage" not in daemon.log()


def test_counting_descriptors_is_allowed_in_the_sandbox(daemon):
    wire = start(daemon, "", sandbox="yes")
    # The buffer in which Lua makes a long string is a userdata.
    assert wire.call("eval", "for i = 1, 99 do string.rep('s', 5000) end") is None


def test_buffered_writes_arrive_when_the_worker_retires(daemon, folder):
    wire = start(daemon, "early = io.open('early', 'a')\n", max_jobs=1)
    assert wire.call("eval", """
        early:write("opened by the build")
        io.open("late", "w"):write("opened by the job")
        io.popen("sort > sorted", "w"):write("b\\na\\n")""") is None
    expected = {"early": "opened by the build", "late": "opened by the job", "sorted": "a\nb\n"}
    for name, text in expected.items():
        wait_for(lambda: (folder / name).exists() and (folder / name).read_text() == text, name)
