"""The interface of Python jobs: arguments, replies, errors, helpers, hooks and the log."""
import json
import math
import re

import pytest
import redis
from harness import BUILD, brood, wait_for
from plugins import build_error, error_of, pool, resp3, run
from pythons import (ENVIRONMENT, VERSIONS, inline, interpreter, pools, section, shared_daemon,
                     start)

TABLES = ("[table:cities]\nfile = cities.csv\nkey = code\n"
          "[table:zones]\nfile = zones.csv\nrange = low, high\n")


@pytest.fixture(scope="module", params=VERSIONS)
def served(request):
    with shared_daemon() as daemon:
        (daemon.folder / "cities.csv").write_text(
            "code,city\n41,Zürich\n41,Bern\n" + "".join(f"{n},c{n}\n" for n in range(100, 610)))
        (daemon.folder / "zones.csv").write_text("low,high,zone\n10,19,teens\n")
        yield start(daemon, section(daemon, "interface.py", request.param, greeting="grüezi")
                    + TABLES + pools(main="", fresh="max_jobs = 1", eager="rekey = eager",
                                     plain="rekey = opt-out", jail="sandbox = yes"))


def test_arguments_are_converted_by_their_annotations(served):
    call = resp3(served).call
    assert call("typed", "é\0", b"\xff", -2**70, "1e-3", "TRUE", "[1, 2]", '{"a": null}') == repr(
        ("é\0", b"\xff", -2**70, 0.001, True, [1, 2], {"a": None}))
    assert call("optional", 1) == "(1, None, 3)"
    assert call("optional", 1, 2, 4) == "(1, 2.0, 4)"
    assert call("optional", " +0_7\n", " 1_0.5\n") == "(7, 10.5, 3)"
    assert call("optional", "-007", "-1e999") == "(-7, -inf, 3)"
    assert call("spelled", "exact", 8, "[1]") == "('exact', 8, [1])"
    assert call("total", 0.5) == 0.5
    assert call("total", 0.5, *range(1000)) == 499500.5


def test_a_wrong_argument_is_named(served):
    call = served.wire().call
    good = {"text": "", "data": "", "count": 1, "ratio": 1, "flag": 0, "items": "[]", "named": "{}"}
    for name, bad in [("text", b"\xff"), ("count", "1.5"), ("count", ""), ("ratio", "1,5"),
                      ("flag", "maybe"), ("items", "{}"), ("items", "[1,"), ("named", "[]"),
                      ("items", "[" * 100_000), ("count", "1\r\n+OK"), ("count", "1\0002"),
                      ("ratio", "1\0002"), ("ratio", ""), ("ratio", "1e")]:
        reply = error_of(call("typed", *{**good, name: bad}.values()))
        assert reply.startswith(f'ERR the argument "{name}" of typed must be ')
    assert '"numbers" of total must be an int' in error_of(call("total", 1, 2, "x"))
    assert "one of fast, exact" in error_of(call("spelled", "slow", 1, "[]"))
    assert call("total") == 'ERR the argument "start" is missing; usage: total start [numbers ...]'
    assert call("optional", 1, 2, 3, 4) == (
        "ERR too many arguments (4); usage: optional first [second] [third]")


# An expression, its reply in RESP3, and its reply in RESP2.
REPLIES = [
    ("None", None, None),
    ("[True, False]", [True, False], [1, 0]),
    ("-2**63", -2**63, -2**63),
    ("2**63", 2**63, str(2**63)),
    ("0.1", 0.1, "0.1"),
    ("float('-inf')", -math.inf, "-inf"),
    ("'né\\r\\n'", "né\r\n", "né\r\n"),
    ("os.fsdecode(b'caf\\xe9')", "caf\udce9", "caf\udce9"),
    ("b'\\xff', bytearray(b'a'), memoryview(b'b')", ["\udcff", "a", "b"], ["\udcff", "a", "b"]),
    ("[], (), {}, set()", [[], [], {}, []], [[], [], [], []]),
    ("{1}, frozenset('a'), {'k': 0}.keys()", [[1], ["a"], ["k"]], [[1], ["a"], ["k"]]),
    ("{'a': {2: None}}", {"a": {2: None}}, ["a", [2, None]]),
    ("collections.Counter('aab')", {"a": 2, "b": 1}, ["a", 2, "b", 1]),
    ("Point(1, [Pair(2, Level.HIGH)])", {"x": 1, "tags": [[2, 3]]}, ["x", 1, "tags", [[2, 3]]]),
    ("numpy.bool_(1), numpy.int8(-3), numpy.float32(.5)", [True, -3, 0.5], [1, -3, "0.5"]),
    ("numpy.uint64(2**64 - 1)", 2**64 - 1, str(2**64 - 1)),
    ("numpy.arange(4).reshape(2, 2).T", [[0, 2], [1, 3]], [[0, 2], [1, 3]]),
    ("numpy.array(['é']), numpy.array(7)", [["é"], 7], [["é"], 7]),
    ("{numpy.int64(1): numpy.longdouble(.5)}", {1: 0.5}, [1, "0.5"]),
]


@pytest.mark.parametrize("name", ["main", "fresh", "eager", "plain", "jail"])
def test_results_become_replies(served, name):
    old, new = served.wire(name), served.wire(name)
    new.call("HELLO", 3)
    for expression, in_resp3, in_resp2 in REPLIES:
        assert repr(new.call("py.eval", expression)) == repr(in_resp3)
        assert repr(old.call("py.eval", expression)) == repr(in_resp2)
    assert old.call("py.eval", "-10**5000") == "-1" + "0" * 5000
    assert new.call("later", "abc") == {"text": "abc", "sizes": [3]}
    assert new.call("later", "fail") == "ERR KeyError: 'fail'"
    assert new.call("py.eval", "moments") == ["before_freeze", "on_worker_start"]


def test_a_result_that_no_reply_can_hold_is_named(served):
    wire = served.wire()
    for expression, words in [
            ("object()", "type object"), ("[1, {'a': 1j}]", "type complex"),
            ("(n for n in [])", "type generator"), ("Point", "type type"),
            ("collections.deque()", "type collections.deque"),
            ("numpy.datetime64(1, 'ns')", "numpy datetime64[ns]"),
            ("numpy.zeros(1, [('at', 'M8[ns]')])", "M8[ns]"),
            ("circular()", "contains itself"), ("nested(65)", "64 deep"),
            ("{(1, 2): 3}", "as a key"), ("{range(1): 3}", "as a key"),
            ("{dataclasses.make_dataclass('Key', 'a', frozen=True)(1): 2}", "as a key"),
            ("'\\ud800'", "UnicodeEncodeError")]:
        refusal, after = wire.pipeline([("py.eval", expression), ("py.eval", "1")])
        assert error_of(refusal).startswith("ERR ") and words in refusal
        assert after == 1
    assert str(wire.call("py.eval", "nested(64)")) == "[" * 64 + "0" + "]" * 64


def test_real_clients_read_the_replies(served):
    client = served.client()
    assert client.execute_command("py.eval", "['é', 2, None]") == ["é", 2, None]
    with pytest.raises(redis.ResponseError, match="^ZeroDivisionError: division by zero$"):
        client.execute_command("py.eval", "1 / 0")
    with pytest.raises(redis.ResponseError, match="^KeyError: 'ééé") as caught:
        client.execute_command("py.eval", "{}['é' * 5000]")
    assert "\ufffd" not in str(caught.value)
    result = brood("call", "--json", "-s", served.socket, "py.eval",
                   "{'p': Point(2**70, [True, None, .5, 'é']), 1: {2}}")
    assert json.loads(result.stdout) == {"p": {"x": 2**70, "tags": [True, None, 0.5, "é"]},
                                         "1": [2]}


@pytest.mark.parametrize("name", ["main", "jail"])
def test_settings_and_tables(served, name):
    wire = served.wire(name)
    wire.call("HELLO", 3)
    zurich, bern = {"code": "41", "city": "Zürich"}, {"code": "41", "city": "Bern"}
    for expression, reply in [
            ("greeting, brood.setting('greeting')", ["grüezi", "grüezi"]),
            ("brood.setting('absent'), brood.setting('absent', 5)", [None, 5]),
            ("len(cities), cities[1], cities[-1]", [512, "Bern", "c609"]),
            ("brood.row('cities', '41'), brood.row('cities', numpy.int64(41))", [zurich, zurich]),
            ("list(brood.rows('cities', 41)), list(brood.rows('cities', 1))", [[zurich, bern], []]),
            ("brood.row('cities', 'none'), brood.row('zones', 15)['zone']", [None, "teens"]),
            ("brood.rows('towns')", "ERR LookupError: there is no table named 'towns'")]:
        assert wire.call("py.eval", expression) == reply
    assert wire.call("py.eval", "brood.row('zones', 'x')").startswith("ERR ValueError: 'x' is no")
    assert "only while" in error_of(wire.call("py.eval", "brood.job(nested)"))


@pytest.mark.parametrize("name", ["main", "jail"])
def test_print_and_logging_reach_the_log(served, name):
    served.wire(name).pipeline([("py.eval", expression) for expression in [
        f"print('{name}', 'printed é')", f"logging.info('{name} logged')",
        f"__import__('warnings').warn('{name} was warned')", f"brood.log('{name} %s\\nforged')",
        f"print('{name} is unfinished', end='', flush=True)"]])
    for line in [f"{name} printed é", f"root says {name} logged", f"{name} was warned",
                 f"{name} %s\\x0aforged", f"{name} is unfinished"]:
        served.wait_for_log(line)
    assert served.log().count("the build has printed") == 1


def test_long_lines_and_lines_of_threads_stay_whole(served):
    served.wire().pipeline([("py.eval", "print('€' * 3000)"), ("chatter", 4, 40),
                            ("py.eval", "print('all is said')")])
    served.wait_for_log("all is said")
    assert served.log().count("€") == 3000
    assert sorted(re.findall(r"output: (thread.*)", served.log())) == sorted(
        f"thread {name} line {line}" for name in range(4) for line in range(40))


def test_each_worker_draws_its_own_random_numbers(served):
    job = "py.eval", "os.getpid(), random.random(), numpy.random.random()"
    for drawn in zip(*served.wire("fresh").pipeline([job] * 20)):
        assert len(set(drawn)) == 20
    assert served.log().count("the build made a random generator") == 1
    assert "a random generator, interface.replayed," in served.log()


def test_a_fresh_worker_has_the_dataset_as_built_and_runs_its_exit_hook(served):
    job = "py.eval", "cities.pop(), os.getpid()"
    for city, worker in served.wire("fresh").pipeline([job] * 3):
        assert city == "c609"
        wait_for(lambda: f"worker {worker} leaves after ['before_freeze', " in served.log())


@pytest.mark.parametrize("script, words", [
    ("x = 1\ny = x / 0", "jobs.py:3: ZeroDivisionError"),
    ("def broken(:", "jobs.py:2: SyntaxError"),
    ("import absent", "jobs.py:2: ModuleNotFoundError: No module named 'absent'"),
    ("import sys\nsys.exit('no model')", "jobs.py:3: SystemExit: no model"),
    ("import os\nos._exit(3)", 'jobs.py", line 3'),
    ("import ctypes\nctypes.string_at(8)", 'jobs.py", line 3'),
    ("@brood.job\ndef f(when: complex): ...", 'jobs.py:2: the parameter "when" of the job f'),
    ("@brood.job\ndef f(*, key): ...", 'the parameter "key" of the job f needs a default'),
    ("@brood.job\ndef ping(): ...", "ping"),
    ("brood.job('twin')(lambda: 1)\nbrood.job('twin')(lambda: 2)", "twin"),
    ("@brood.job\ndef f(): ...\n@brood.before_freeze\ndef g(): [][0]", "jobs.py:5: IndexError"),
])
def test_a_build_that_fails_says_where_and_why(daemon, script, words):
    assert words in build_error(daemon, inline(daemon, script) + pool())


def test_a_child_of_a_build_or_a_hook_ends_with_its_own_status(daemon):
    start(daemon, inline(daemon, """import os, sys
statuses = []
@brood.on_worker_start
def fork():
    statuses.append(os.waitstatus_to_exitcode(os.waitpid(os.fork() or sys.exit(4), 0)[1]))
fork()
brood.job("statuses")(lambda: statuses)""") + pool())
    assert daemon.wire().call("statuses") == [4, 4]


def test_a_script_may_wrap_standard_output_anew(daemon):
    start(daemon, inline(daemon, """import io, sys
sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
brood.job("say")(lambda: print("rewrapped"))""") + pool(max_jobs=1))
    assert daemon.wire().call("say") is None
    daemon.wait_for_log("output: rewrapped\n")


def test_sections_have_their_own_settings_and_share_their_modules(daemon, folder):
    (folder / "shop").mkdir()
    (folder / "shop/__init__.py").write_text("loads = []")
    (folder / "shop/jobs.py").write_text(
        "import brood\nfrom . import loads\nloads.append(brood.setting('tag'))\n"
        "@brood.job\ndef second(): return brood.setting('tag'), loads")
    start(daemon, inline(daemon, "import shop\nshop.loads.append(brood.setting('tag'))\n"
                                 "@brood.job\ndef first(): return brood.setting('tag')\n"
                                 "if __name__ == '__main__': raise SystemExit")
          + "tag = a\n[python:shop]\nmodule = shop.jobs\ntag = b\n" + pool())
    assert daemon.wire().pipeline([("first",), ("second",)]) == ["a", ["b", ["a", "b"]]]


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_a_reload_picks_up_changed_code(daemon, folder, version):
    """The edits keep the size, and come within a second, which is all that cached bytecode has."""
    helper = folder / "helper.py"
    helper.write_text("EDITION = 0")
    script = "import helper\n@brood.job\ndef edition(): return helper.EDITION, %d"
    start(daemon, inline(daemon, script % 0, version) + pool())
    for edition in 1, 2, 3:
        helper.write_text(f"EDITION = {edition}")
        inline(daemon, script % edition)
        assert daemon.command("reload").returncode == 0
        assert daemon.wire().call("edition") == [edition, edition]
    helper.write_text("EDITION = (")
    refused = daemon.command("reload")
    assert refused.returncode and "helper.py:1: SyntaxError" in refused.stderr
    assert daemon.wire().call("edition") == [3, 3]


def test_a_job_is_a_plain_function_outside_the_daemon(daemon, folder):
    inline(daemon, "@brood.job('twice')\ndef double(n: int): return n * brood.setting('by', 2)\n"
                   "@brood.on_worker_start\ndef greet(): brood.progress(1); brood.log('hello')")
    output = run(interpreter("3.12"), "-c", "import jobs; print(jobs.double(4), jobs.greet())",
                 cwd=folder, env={**ENVIRONMENT, "PYTHONPATH": BUILD / "lib/brood/python"})
    assert output == "8 None\n"
