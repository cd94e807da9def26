"""C modules: the public header, and what becomes of a module that misuses it."""
import re

import pytest
from harness import MODULES, ROOT
from plugins import build_error, error_of, pool, resp3, run

SAMPLER = f"[module:sampler]\npath = {MODULES}/sampler.so\n"
INCLUDE = ROOT / "daemon/include"
BUILDER = """
#include <brood/module.h>
void answer(brood_job *job, void *context);
int brood_module_build(brood_module *module)
{
    brood_register(module, "answer", answer, 0);
    return 0;
}
"""
ANSWER = """
#include <brood/module.h>
void answer(brood_job *job, void *) { brood_reply_int(job, 42); }
"""


def compile_module(folder, sources, *options, compiler="gcc", include=INCLUDE):
    for name, text in sources.items():
        (folder / name).write_text(text)
    run(compiler, "-shared", "-fPIC", f"-I{include}", *options, "-o", "own.so", *sources,
        cwd=folder)
    return "[module:own]\npath = own.so\n"


def test_every_kind_of_reply(daemon):
    daemon.start(SAMPLER)
    job = ("reply", "a9", b"sa\0\r\nb", "ttext", "t", "+OK", f"i{-2**63}", "d0.1", "b1", "n",
           "m2", "sempty", "a0", "slist", "a1", "i1")
    common = ["a\0\r\nb", "text", None, "OK", -2**63]
    assert daemon.wire().call(*job) == [*common, "0.1", 1, None, ["empty", [], "list", [1]]]
    assert resp3(daemon).call(*job) == [*common, 0.1, True, None, {"empty": [], "list": [1]}]


def test_a_malformed_reply_fails_its_own_job_alone(daemon):
    daemon.start(SAMPLER + pool())
    workers = [worker["pid"] for worker in daemon.workers()]
    faults = {
        (): "no reply",
        ("i1", "i2"): "more than once",
        ("a1", "i1", "i2"): "more than once",
        ("a0", "a0"): "more than once",
        ("a3", "i1"): "unfinished",
        ("m1", "skey"): "unfinished",
        ("a2", "a1", "i1"): "unfinished",
        ("a1",) * 65 + ("i1",): "nested too deeply",
        (f"m{2**63}",): "impossible size",
        ("a2", "i1", "eits own words", "i2", "eothers"): "its own words",
        ("etwo\r\n+lines",): "two  +lines",
    }
    wire = daemon.wire()
    for calls, cause in faults.items():
        before, reply, after = wire.pipeline([("reply", "i1"), ("reply", *calls), ("reply", "i2")])
        assert error_of(reply).startswith("ERR ") and cause in reply
        assert (before, after) == (1, 2)
    assert str(wire.call("reply", *["a1"] * 64, "i1")) == "[" * 64 + "1" + "]" * 64
    assert [worker["pid"] for worker in daemon.workers()] == workers


def test_settings_hooks_and_logging(daemon):
    daemon.start(SAMPLER + "greeting = good day\n" + pool())
    reply = daemon.wire().call("describe")
    assert reply == ["good day", daemon.status()["master"]["pid"], daemon.workers()[0]["pid"], None]
    daemon.wait_for_log("one\\x0aline of 2")


def test_reading_tables(daemon):
    (daemon.folder / "parts.csv").write_text("id,name\n0b,bolt\n0a,axle\n")
    daemon.start("[table:parts]\nfile = parts.csv\nkey = id\nkey_format = hex\n" + SAMPLER)
    wire = resp3(daemon)
    assert wire.call("dump", "parts") == [dict(id="0b", name="bolt"), dict(id="0a", name="axle")]
    assert wire.call("cell", "parts", "0A", "name") == "axle"
    assert wire.call("cell", "parts", "0c", "name") is None
    assert wire.call("cell", "parts", "0a", "weight") is None
    assert "hex" in error_of(wire.call("cell", "parts", "xyz", "name"))
    assert wire.call("cell", "wholes", "0a", "name") == "ERR no such table"


def test_the_rows_of_one_key(daemon):
    (daemon.folder / "parts.csv").write_text("id,name\n0b,bolt\n0a,axle\n0B,bush\n0b,belt\n")
    wire = daemon.start(
        "[table:parts]\nfile = parts.csv\nkey = id\nkey_format = hex\n" + SAMPLER).wire()
    assert wire.call("rows_of_key", "parts", "0b", 4) == [3, "bolt", "bush", "belt", None]
    assert wire.call("rows_of_key", "parts", "0b", 2) == [3, "bolt", "bush", None, None]
    assert wire.call("rows_of_key", "parts", "0b", 0) == [3, None, None, None, None]
    assert wire.call("rows_of_key", "parts", "0c", 4) == [0, None, None, None, None]
    assert "hex" in error_of(wire.call("rows_of_key", "parts", "xyz", 4))


@pytest.mark.parametrize("fail, complaints", [("never", 0), ("exit", 2)])
def test_every_exit_hook_runs_and_the_last_comes_first(daemon, folder, fail, complaints):
    daemon.start(SAMPLER + f"farewell = words\nfail = {fail}\n" + pool()).stop()
    assert (folder / "words").read_text() == "second;first;"
    assert daemon.log().count("[module:sampler]: an on_worker_exit hook returned 3") == complaints


@pytest.mark.parametrize("setting, message", [
    ("fail = build", r"\[module:sampler\]: it is out of luck"),
    ("fail = silently", r"\[module:sampler\]: brood_module_build returned 7"),
    ("fail = crash", r"(?s)(?=.*\[module:sampler\])(?=.*SIGABRT)"),
    ("fail = twice", r'two jobs are named "reply"'),
    ("fail = freeze", r"\[module:sampler\]: the first hook says no"),
    ("fail = late", r"brood_register was called outside brood_module_build"),
    ("greting = hello", r'brood.ini:3: unknown key "greting" in \[module:sampler\]'),
])
def test_a_failed_build_names_its_cause(daemon, setting, message):
    assert re.search(message, build_error(daemon, SAMPLER + setting))


def test_a_failed_start_hook_names_its_cause(daemon):
    daemon.start(SAMPLER + "fail = start\n", wait=False)
    daemon.wait_for_log("[module:sampler]: the second hook says no")
    assert daemon.process.wait(30) != 0


def test_cpp_in_two_files_with_hidden_symbols(daemon, folder):
    daemon.start(compile_module(folder, {"one.cc": BUILDER, "two.cc": ANSWER}, "-Wall", "-Wextra",
                                "-Wpedantic", "-Werror", "-fvisibility=hidden", compiler="g++"))
    assert daemon.wire().call("answer") == 42


@pytest.mark.parametrize("call", ["brood_reply_null", "brood_reply_of_the_future"])
def test_another_version_is_refused_by_name(daemon, folder, call):
    header = (INCLUDE / "brood/module.h").read_text()
    (folder / "brood").mkdir()
    (folder / "brood/module.h").write_text(
        re.sub(r"(define BROOD_MODULE_VERSION) \d+", r"\1 999", header))
    source = BUILDER + f"""void {call}(brood_job *job);
        void answer(brood_job *job, void *context) {{ {call}(job); }}"""
    section = compile_module(folder, {"own.c": source}, include=folder)
    assert "own.so was built for version 999" in build_error(daemon, section)


@pytest.mark.parametrize("source, message", [
    ("int brood_module_build(void *module) { return 0; }", "own.so is not a brood module"),
    ("#include <brood/module.h>", "own.so does not define brood_module_build"),
    (BUILDER, "undefined symbol: answer"),
], ids=["no header", "no entry", "unlinked"])
def test_a_file_that_is_no_whole_module_is_refused(daemon, folder, source, message):
    assert message in build_error(daemon, compile_module(folder, {"own.c": source}))


def test_a_crash_logs_static_functions_and_no_argument(daemon):
    wire = daemon.start(SAMPLER).wire()
    assert error_of(wire.call("crash", "a-secret")).startswith("CRASHED")
    daemon.wait_for_log("#1 crash (sampler.so+0x")
    assert "#0 store_through (sampler.so+0x" in daemon.log()
    assert "a-secret" not in daemon.log()

    assert "SIGSEGV" in error_of(wire.call("jump"))
    daemon.wait_for_log("an address that holds no code")


def test_a_slow_job_logs_its_stack_and_goes_on(daemon, folder):
    wire = daemon.start("[daemon]\ndumpable = yes\n" + SAMPLER + pool(slow_job="50ms")).wire()
    wire.send("dawdle", folder / "go")
    daemon.wait_for_log(" dawdle (sampler.so+0x")
    (folder / "go").touch()
    assert wire.read() == "OK"
