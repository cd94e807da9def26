"""Lua scripts: values, errors, the `brood` table and the standard libraries."""
import re

import pytest
from harness import wait_for
from plugins import build_error, error_of, lua_section, pool, resp3

EVAL = """return {
  eval = function(code, ...) return assert(load(code, "@code.lua"))(...) end,
}"""


@pytest.fixture
def lua(daemon):
    """Runs a chunk of Lua as a job."""
    wire = resp3(daemon.start(lua_section(daemon, EVAL) + pool()))
    return lambda *words: wire.call("eval", *words)


def test_values(lua, daemon):
    for code, value in {
        "": None,
        "'a\\0b', 'ignored'": "a\0b",
        "math.mininteger": -2**63,
        "0.1": 0.1,
        "{true, false, {}, brood.null}": [True, False, [], None],
        "{[2] = 'b', [1] = 'a'}": ["a", "b"],
        "{1, nil, 3}": {1: 1, 3: 3},
        "{[0] = 'a', [2] = 'b'}": {0: "a", 2: "b"},
        "{'a', key = {inner = {1}}}": {1: "a", "key": {"inner": [1]}},
        "setmetatable({}, {__len = error, __index = error, __pairs = error})": [],
    }.items():
        assert lua("return " + code) == value, code
    assert daemon.wire().call("eval", "return {true, 1.5, {k = 'v'}}") == [1, "1.5", ["k", "v"]]


def test_arguments_are_strings(lua):
    assert lua("return {...}", 7, "", "a\0b") == ["7", "", "a\0b"]
    for count in [*range(14, 24), 50000]:
        assert lua("return select('#', ...)", *["x"] * count) == count


def test_what_no_reply_can_hold(lua):
    nest = "local t = 1; for i = 1, ... do t = {t} end; return t"
    assert str(lua(nest, 64)) == "[" * 64 + "1" + "]" * 64
    assert "nested over 64 deep" in error_of(lua(nest, 65))
    assert "contains itself" in error_of(lua("local t = {}; t.a, t.b = t, t; return t"))
    assert "returned a function" in error_of(lua("return {1, {print}}"))
    assert "a table as a key" in error_of(lua("return {[{}] = 1}"))
    assert lua("return 1") == 1


def test_a_reply_that_doubles_at_every_level_stops_at_the_limit(daemon):
    daemon.start("[daemon]\nmax_reply = 1M\n" + lua_section(daemon, EVAL))
    code = "local t = {}; for i = 1, 60 do t = {t, t} end; return t"
    assert "max_reply" in error_of(daemon.wire().call("eval", code))


def test_errors_carry_file_and_line(lua):
    for code, message in {
        "error('plain')": "plain",
        "error('bare', 0)": "bare",
        "assert(false, 'asserted')": "asserted",
        "error()": "the error is a nil value",
        "error({})": "the error is a table value",
        "error(404)": "404",
        "error(setmetatable({}, {__tostring = function() return 'object' end}))": "object",
        "error('%s\\r\\n+OK')": "%s  +OK",
        "collectgarbage('all')": "bad argument #1 to 'collectgarbage' (invalid option 'all')",
        "local t; return t.x": "attempt to index a nil value (local 't')",
        "local function f() return 1 + f() end; f()": "stack overflow",
    }.items():
        assert error_of(lua("\n" + code)) == f"ERR code.lua:2: {message}"


def test_coroutines_behave_as_in_plain_lua(lua):
    assert lua("""
        local closed
        local f = coroutine.wrap(function(a, b)
          local guard <close> = setmetatable({}, {__close = function() closed = true end})
          error(coroutine.yield(a + b, nil, 'third'), 0)
        end)
        local first = table.pack(f(1, 2))
        local _, failure = pcall(f, 'thrown')
        local _, dead = pcall(f)
        local _, object = pcall(coroutine.wrap(error), {'kept'})
        return {first.n, first[1], failure, closed, dead, object,
                select('#', coroutine.wrap(function() end)()),
                {coroutine.resume(coroutine.create(math.abs), -4)}}
    """) == [3, 3, "thrown", True, "cannot resume dead coroutine", ["kept"], 0, [True, 4]]


def test_print_and_warn_go_to_the_log(lua, daemon):
    lua("print('a\\nb\\0c', 2, nil); warn('@on'); warn('take ', 'care')")
    daemon.wait_for_log("[lua:jobs]: take care")
    assert "[lua:jobs]: a\\x0ab\\x00c 2 nil" in daemon.log()
    assert "@on" not in daemon.log()


def test_tables_settings_and_require(daemon, folder):
    (folder / "oui.csv").write_text("Assignment,Organization Name\nAABB00,Late\n002272,Early\n")
    (folder / "scripts").mkdir()
    (folder / "scripts/helper.lua").write_text("return { word = 'helped' }")
    (folder / "scripts/main.lua").write_text("""
        local names = {}
        for row in brood.rows("oui") do
          names[#names + 1] = row["Organization Name"]
          brood.progress(#names, 2)
        end
        local facts = { names, require("helper").word, brood.setting("Colour"),
                        brood.setting("absent") == nil }
        return { facts = function() return facts end, row = brood.row }
    """)
    wire = resp3(daemon.start(
        "[table:oui]\nfile = oui.csv\nkey = Assignment\nkey_format = hex\n"
        "[lua:main]\nscript = scripts/main.lua\ncolour = blue\ncolor = red\n"))
    assert wire.call("facts") == [["Late", "Early"], "helped", "blue", True]
    assert wire.call("row", "oui", "00:22:72") == {"Assignment": "002272",
                                                   "Organization Name": "Early"}
    assert wire.call("row", "oui", "ffffff") is None
    assert 'bad key for the table "oui"' in error_of(wire.call("row", "oui", "xyz"))
    assert 'unknown table "iou"' in error_of(wire.call("row", "iou", "00"))
    assert 'brood.ini:8: the script of [lua:main] did not read "color"' in daemon.log()


def test_the_rows_of_one_key(daemon, folder):
    (folder / "stops.csv").write_text("line,stop\n" + "".join(
        f"{1 + number % 2:x},s{number}\n" for number in range(40)) + "a,end\n")
    (folder / "zones.csv").write_text("first,last,stop\n1,100,wide\n40,60,narrow\n")
    wire = daemon.start(
        "[table:stops]\nfile = stops.csv\nkey = line\nkey_format = hex\n"
        "[table:zones]\nfile = zones.csv\nrange = first, last\n" + lua_section(daemon, """
        local function stops(...)
          local found = {}
          for row in brood.rows(...) do found[#found + 1] = row.stop end
          return found
        end
        return { stops = stops, keyless = function(name, key) return stops(name, key) end }
    """)).wire()
    assert wire.call("stops", "stops", "0x2") == [f"s{number}" for number in range(1, 40, 2)]
    assert wire.call("stops", "stops", "A") == ["end"]
    assert wire.call("stops", "stops", "b") == []
    assert wire.call("stops", "zones", 50) == ["narrow", "wide"]
    assert len(wire.call("stops", "stops")) == 41
    assert 'bad key for the table "stops"' in error_of(wire.call("stops", "stops", "xyz"))
    assert "string expected, got nil" in error_of(wire.call("keyless", "stops"))


def test_log_has_levels(lua, daemon):
    lua("brood.log('a\\nb'); brood.log(7, 'warning'); brood.log('grave', 'error')")
    daemon.wait_for_log("[lua:jobs]: grave")
    assert re.findall(r"brood: (warning: )?.*\[lua:jobs\]: (.*)", daemon.log()) == [
        ("", "a\\x0ab"), ("warning: ", "7"), ("", "grave")]
    assert "invalid option 'loud'" in error_of(lua("brood.log('text', 'loud')"))


def test_hooks_run_at_their_moments(daemon, folder):
    daemon.start(lua_section(daemon, """
        local seen, diary = {}, nil
        local function note(word) return function() seen[#seen + 1] = word end end
        brood.on_worker_start(function() seen.drawn, diary = math.random(0), io.open("d", "a") end)
        brood.on_worker_start(note("started"))
        brood.before_freeze(note("first"))
        brood.before_freeze(note("second"))
        brood.on_worker_exit(function() diary:write("left\\n") end)
        brood.on_worker_exit(function() diary:write("leaving "); error("no way out") end)
        return {
          seen = function() diary:write("job "); return {table.concat(seen, " "), seen.drawn} end,
          late = function() brood.on_worker_exit(print) end,
        }""") + pool(max_jobs=1))
    first, second = daemon.wire().pipeline([("seen",)] * 2)
    assert first[0] == second[0] == "first second started" and first[1] != second[1]
    wait_for(lambda: (folder / "d").read_text() == "job leaving left\n" * 2)
    daemon.wait_for_log("[lua:jobs]: the on_worker_exit hook failed: jobs.lua:9: no way out")
    assert "only while the script loads" in error_of(daemon.wire().call("late"))


def test_a_failed_start_hook_names_its_cause(daemon):
    daemon.start(lua_section(daemon, "brood.on_worker_start(function() error('no link') end)\n"
                                     "return {}"), wait=False)
    daemon.wait_for_log("[lua:jobs]: the on_worker_start hook failed: jobs.lua:1: no link")
    assert daemon.process.wait(30) != 0


@pytest.mark.parametrize("script, message", [
    ("brood.before_freeze(function() error({}) end); return {}",
     "[lua:jobs]: the before_freeze hook failed: jobs.lua:1: the error is a table value"),
    ("brood.on_worker_start('connect')", "'on_worker_start' (function expected, got string)"),
    ("\nreturn {", "[lua:jobs]: jobs.lua:2: "),
    ("\n\nassert(nil, 'no data')", "[lua:jobs]: jobs.lua:3: no data"),
    ("local jobs = {}", "jobs.lua must return a table of job functions"),
    ("return { print }", "a job without a name"),
    ("return { size = 3 }", 'the job "size" of jobs.lua is a number'),
    ("return { ping = print }", '"ping" cannot name a job'),
])
def test_a_failed_build_names_its_cause(daemon, script, message):
    assert message in build_error(daemon, lua_section(daemon, script))


def test_each_script_has_its_own_globals(daemon, folder):
    (folder / "other.lua").write_text("name = 'other'; return {other = function() return name end}")
    daemon.start(lua_section(daemon, EVAL) + "[lua:other]\nscript = other.lua\n")
    assert daemon.wire().pipeline([("other",), ("eval", "return name")]) == ["other", None]


def test_each_worker_has_its_own_random_numbers_and_a_pristine_state(daemon):
    daemon.start(lua_section(daemon, "math.randomseed(1); count = 0\n" + EVAL) + pool(max_jobs=1))
    job = ("eval", "count = count + 1; return {count, math.random(0)}")
    counts, numbers = zip(*daemon.wire().pipeline([job] * 30))
    assert set(counts) == {1} and len(set(numbers)) == 30


def test_a_slow_job_logs_its_traceback(daemon, folder):
    wire = daemon.start(lua_section(daemon, """local function await(path)
          while not os.rename(path, path) do end
        end
        local function inner(path) await(path) end
        return {
          wait = function(path) coroutine.wrap(inner)(path); return "done" end,
          match = function(text) return (text:rep(99):find((".-"):rep(9) .. "!")) end,
        }""") + pool(slow_job="50ms")
        + "[pool:brief]\nlisten = brief.sock\nworkers = 1\nslow_job = 50ms\ntimeout = 1s\n").wire()
    wire.send("wait", folder / "a-secret")
    daemon.wait_for_log("jobs.lua:6: in the function at line 6")
    assert "jobs.lua:2: in await" in daemon.log() and "a-secret" not in daemon.log()
    (folder / "a-secret").touch()
    assert wire.read() == "done"

    assert error_of(daemon.wire("brief").call("match", "abc")).startswith("TIMEOUT")
    daemon.wait_for_log("[C]: in find")


def test_bad_jobs_among_good_ones_each_run_once(daemon, folder):
    daemon.start(lua_section(daemon, EVAL) + pool(workers=2, timeout="3s", max_memory="32M"))
    bad = {
        "while true do pcall(function() while true do end end) end": "TIMEOUT",
        "local held = ('x'):rep(1 << 16):rep(600); while true do end": "CRASHED",
        "os.exit(3)": "CRASHED",
        "error('no')": "ERR",
    }
    note = "local file = io.open('ran', 'a'); file:write(..., ' '); file:close(); "
    jobs = [job for number, code in enumerate(bad)
            for job in [("eval", note + code, number), ("eval", "return ...", number)]]
    replies = daemon.wire().pipeline(jobs)
    assert [error_of(reply).split()[0] for reply in replies[::2]] == list(bad.values())
    assert replies[1::2] == sorted((folder / "ran").read_text().split()) == list("0123")
